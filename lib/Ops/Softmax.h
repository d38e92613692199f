#pragma once

#include "Ops/Operator.h"

namespace ingot {

struct Softmax final : Composite {
  int64_t axis;

  explicit Softmax(int64_t axis = -1) : axis(axis) {}
  std::string_view kind() const override { return "Softmax"; }
  Attributes attributes() override { return {{"axis", &axis}}; }
  size_t operandCount() const override { return 1; }
  Values decompose(Builder &b, const Values &operands) const override;
};

} // namespace ingot
