#pragma once

#include "Ops/Operator.h"

namespace ingot {

/// Normalizes with stored statistics. The operands are x, scale, bias, mean and variance.
struct BatchNorm final : Composite {
  double epsilon;
  int64_t axis;

  explicit BatchNorm(double epsilon = 1e-5, int64_t axis = -1) : epsilon(epsilon), axis(axis) {}
  std::string_view kind() const override { return "BatchNorm"; }
  Attributes attributes() override { return {{"epsilon", &epsilon}, {"axis", &axis}}; }
  size_t operandCount() const override { return 5; }
  Values decompose(Builder &b, const Values &operands) const override;
};

} // namespace ingot
