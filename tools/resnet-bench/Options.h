#pragma once

#include "Common/ModelOptions.h"

namespace ingot {

using Seconds = std::chrono::duration<double>;

/// What resnet-bench's flags say, once they are checked. The precision, but for the profile that
/// calibration makes, is in `shared.context`.
struct BenchOptions {
  ModelOptions shared;
  Head head = Head::AveragePool;
  bool quantizes = false;
  /// An image, a folder of images or an .npy file. Empty: seeded data.
  std::string input;

  int numReps = 1;
  int batchSize = 1;
  int baseSize = 224;
  int numBins = 1;
  int stepSize = 10;
  int maxActiveRequests = 250;
  int numBatches = 10;
  int numRequesters = 1;
  int logEvery = 1000;
  int numCompileThreads = 1;
  /// Where a size is only the default, the model's own takes its place.
  bool batchSizeIsGiven = false;
  bool baseSizeIsGiven = false;

  /// If set, it takes the place of `numBatches`.
  std::optional<Seconds> duration;
  std::optional<double> qps;
  bool sweeps = false;
  int maxQueueSize = 100;

  bool isOpenLoop() const { return qps || sweeps; }
  /// Whether request `number` is sent, if it is due so long after the start.
  bool sends(int64_t number, Seconds due) const {
    return number == 0 || (duration ? due < *duration : number < numBatches);
  }

  /// "fp32", "fp16", "bf16" or "int8".
  std::string_view precision() const {
    ElemKind kind = shared.context.precisionConfig.floatKind;
    return quantizes                ? "int8"
           : kind == ElemKind::F16  ? "fp16"
           : kind == ElemKind::BF16 ? "bf16"
                                    : "fp32";
  }
};

} // namespace ingot
