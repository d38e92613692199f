#pragma once

#include "ResnetBench/Benchmark.h"

namespace ingot {

struct Verdict {
  /// The largest relative error, in the 2-norm.
  double error = 0;
  double tolerance = 0;

  bool passed() const { return error <= tolerance; }
};

/// Compares the answers with those of the Interpreter, at the same precision.
Verdict verifyAnswers(const Workload &workload, const std::vector<Repetition> &repetitions);

} // namespace ingot
