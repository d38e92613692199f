// The operands of both are x, scale and zero point. Scale and zero point broadcast against x.
#pragma once

#include "Ops/Operator.h"

namespace ingot {

struct Quantize final : Composite {
  std::string_view kind() const override { return "Quantize"; }
  size_t operandCount() const override { return 3; }
  Values decompose(Builder &b, const Values &operands) const override;
};

struct Dequantize final : Composite {
  std::string_view kind() const override { return "Dequantize"; }
  size_t operandCount() const override { return 3; }
  Values decompose(Builder &b, const Values &operands) const override;
};

/// Whether `value` is a constant with nothing but zeros.
bool isZero(Value value);

} // namespace ingot
