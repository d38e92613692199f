#pragma once

#include "Ops/Elementwise.h"

namespace ingot {

/// The value that `combiner`, which is Add, Mul, Max or Min, leaves others unchanged with.
Tensor identityOf(Opcode combiner, ElemKind kind);

/// Combines the elements along some axes. Sums of f16 and bf16 are kept in f32 or better.
struct Reduce final : Primitive {
  Opcode combiner;
  Shape axes;
  bool keepAxes;

  explicit Reduce(Opcode combiner, Shape axes = {}, bool keepAxes = false)
      : combiner(combiner), axes(std::move(axes)), keepAxes(keepAxes) {}
  std::string_view kind() const override;
  Attributes attributes() override { return {{"axes", &axes}, {"keepAxes", &keepAxes}}; }
  size_t operandCount() const override { return 1; }
  Types infer(const Types &operands) const override;
  void evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const override;

  /// For each axis of an operand of this rank, whether it is reduced.
  std::vector<bool> reducedAxes(size_t rank) const;
};

} // namespace ingot
