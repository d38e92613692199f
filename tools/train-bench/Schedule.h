#pragma once

#include <cstdint>
#include <optional>

namespace ingot {

/// The learning rate of each step.
struct Schedule {
  enum class Kind : uint8_t { Constant, Step, Cosine };

  Kind kind = Kind::Constant;
  double peak = 0.01;
  /// The rate climbs to the peak over these.
  int64_t warmupSteps = 0;
  /// For `Step`. Unset: a third of the run.
  std::optional<int64_t> decaySteps;
  double decayRate = 0.1;

  /// `step` counts from 0, in a run of `steps`.
  double rateAt(int64_t step, int64_t steps) const;
};

} // namespace ingot
