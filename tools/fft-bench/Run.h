#pragma once

#include "Common/KernelTimes.h"
#include "FftBench/BatchChunks.h"

namespace ingot {

/// Of the whole batch. All ranks have the same, but for the kernels.
struct Measurements {
  /// For each iteration, in ms. The latency is the slowest rank's, and the others are means over
  /// the devices. An exchange counts for as long as it keeps its device waiting.
  std::vector<double> latencies, arithmetic, exchange;
  double maxError = 0;
  std::optional<double> spectrumError;
  /// In one iteration, by all devices.
  int64_t bytesExchanged = 0;
  double compileMs = 0;
  /// Of the largest rank, before --verify.
  int64_t peakResidentBytes = 0;
  KernelTimes kernels;
};

void measure(const Options &options, std::span<const BatchChunks> sizes, Measurements &measured);

} // namespace ingot
