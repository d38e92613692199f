#pragma once

#include "Ops/Operator.h"

namespace ingot {

/// Changes nothing, unless a training step puts `whileTraining` in its place.
struct Dropout final : Composite {
  double rate;

  explicit Dropout(double rate = 0.5) : rate(rate) {}
  std::string_view kind() const override { return "Dropout"; }
  Attributes attributes() override { return {{"rate", &rate}}; }
  size_t operandCount() const override { return 1; }
  Values decompose(Builder &b, const Values &operands) const override;

  /// An element's fate is a hash of its position and of `counters`, which are integer scalars.
  Value whileTraining(Value x, const Values &counters) const;
};

} // namespace ingot
