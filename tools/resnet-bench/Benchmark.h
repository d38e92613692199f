#pragma once

#include "ResnetBench/Measurement.h"

namespace ingot {

/// With -sweep, the measurement is that of the capacity.
struct Repetition : Measurement {
  /// Calibration included.
  double compileMs = 0;
  PrecisionConfig precision;
  /// At rising rates. Their answers are among the repetition's.
  std::vector<Measurement> sweep;
};

/// Compiles the bins into a new HostManager, warms it up, and times the requests.
Repetition runRepetition(const Workload &workload, KernelTimes &kernelTimes);

} // namespace ingot
