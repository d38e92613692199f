#pragma once

#include "Ops/Window.h"

namespace ingot {

/// The largest element under each window. Padding never wins.
struct MaxPool final : Primitive {
  Shape size;
  Window window;

  explicit MaxPool(Shape size = {}, Window window = {})
      : size(std::move(size)), window(std::move(window)) {}
  std::string_view kind() const override { return "MaxPool"; }
  Attributes attributes() override;
  size_t operandCount() const override { return 1; }
  Types infer(const Types &operands) const override;
  void evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const override;
};

} // namespace ingot
