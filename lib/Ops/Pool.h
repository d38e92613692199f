#pragma once

#include "Ops/Elementwise.h"
#include "Ops/Window.h"

namespace ingot {

/// Combines the elements under each window. Padding takes no part.
struct Pool : Primitive {
  Opcode combiner;
  Shape size;
  Window window;

  Pool(Opcode combiner, Shape size, Window window)
      : combiner(combiner), size(std::move(size)), window(std::move(window)) {}
  Attributes attributes() override;
  size_t operandCount() const override { return 1; }
  Types infer(const Types &operands) const override;
  void evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const override;
};

struct MaxPool final : Pool {
  explicit MaxPool(Shape size = {}, Window window = {})
      : Pool(Opcode::Max, std::move(size), std::move(window)) {}
  std::string_view kind() const override { return "MaxPool"; }
};

struct SumPool final : Pool {
  explicit SumPool(Shape size = {}, Window window = {})
      : Pool(Opcode::Add, std::move(size), std::move(window)) {}
  std::string_view kind() const override { return "SumPool"; }
};

} // namespace ingot
