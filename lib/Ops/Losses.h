// What training lowers. Both are scalars.
#pragma once

#include "Ops/Operator.h"

namespace ingot {

/// Of logits and labels. A label that is no class makes it NaN.
struct SoftmaxCrossEntropy final : Composite {
  std::string_view kind() const override { return "SoftmaxCrossEntropy"; }
  size_t operandCount() const override { return 2; }
  Values decompose(Builder &b, const Values &operands) const override;
};

struct L2Loss final : Composite {
  std::string_view kind() const override { return "L2Loss"; }
  size_t operandCount() const override { return 1; }
  Values decompose(Builder &b, const Values &operands) const override;
};

} // namespace ingot
