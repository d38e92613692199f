#pragma once

#include "Ops/Window.h"

namespace ingot {

/// Channels-last convolution, with no bias: of floats, or exactly of u8 and i8 into i32.
struct Conv final : Primitive {
  Window window;
  int64_t groups;
  /// What the padding holds. An integer convolution pads with its input's zero point.
  int64_t padValue;

  explicit Conv(Window window = {}, int64_t groups = 1, int64_t padValue = 0)
      : window(std::move(window)), groups(groups), padValue(padValue) {}
  std::string_view kind() const override { return "Conv"; }
  Attributes attributes() override;
  size_t operandCount() const override { return 2; }
  Types infer(const Types &operands) const override;
  void evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const override;
  int64_t countOperations(const Node &node) const override;
};

} // namespace ingot
