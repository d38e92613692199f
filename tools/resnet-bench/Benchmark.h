#pragma once

#include "Common/KernelTimes.h"
#include "ResnetBench/Workload.h"

namespace ingot {

/// The outputs of a timed request.
struct Answer {
  size_t bin;
  size_t input;
  std::map<std::string, Tensor> outputs;
};

struct Repetition {
  /// Calibration included.
  double compileMs = 0;
  double totalMs = 0;
  std::vector<double> latenciesMs;
  double operations = 0;
  PrecisionConfig precision;
  /// Each requester's last answer from each bin, and from each device.
  std::vector<Answer> answers;
};

/// Compiles the bins into a new HostManager, warms it up, and times the requests.
Repetition runRepetition(const Workload &workload, KernelTimes &kernelTimes);

} // namespace ingot
