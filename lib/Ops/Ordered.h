// The operators in which an element depends on the order of others.
#pragma once

#include "Ops/Elementwise.h"

namespace ingot {

/// Running sums or products along the middle axis of [outer, n, inner].
struct Scan final : Standalone {
  Opcode combiner;

  explicit Scan(Opcode combiner) : combiner(combiner) {}
  std::string_view kind() const override {
    return combiner == Opcode::Add ? "ScanSum" : "ScanProduct";
  }
  size_t operandCount() const override { return 1; }
  Types infer(const Types &operands) const override;
  void evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const override;
};

/// The i64 indices that sort each row of a matrix. It is stable, and NaN is the largest.
struct ArgSort final : Standalone {
  bool descending;

  explicit ArgSort(bool descending = false) : descending(descending) {}
  std::string_view kind() const override { return "ArgSort"; }
  Attributes attributes() override { return {{"descending", &descending}}; }
  size_t operandCount() const override { return 1; }
  Types infer(const Types &operands) const override;
  void evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const override;
};

} // namespace ingot
