#pragma once

#include "Ops/Operator.h"

namespace ingot {

/// [..., M, K] times [K, N] or [..., K, N]: of floats, or exactly of u8 and i8 into i32.
struct MatMul final : Primitive {
  std::string_view kind() const override { return "MatMul"; }
  size_t operandCount() const override { return 2; }
  Types infer(const Types &operands) const override;
  void evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const override;
  int64_t countOperations(const Node &node) const override;
};

} // namespace ingot
