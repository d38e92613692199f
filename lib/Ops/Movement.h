// The operators that move elements and compute nothing.
#pragma once

#include "Ops/Operator.h"

namespace ingot {

/// The same elements in the same order, so it costs nothing at run time.
struct Reshape final : Primitive {
  Shape shape;

  explicit Reshape(Shape shape = {}) : shape(std::move(shape)) {}
  std::string_view kind() const override { return "Reshape"; }
  Attributes attributes() override { return {{"shape", &shape}}; }
  size_t operandCount() const override { return 1; }
  Types infer(const Types &operands) const override;
  void evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const override;
};

/// An operator that is wholly described by where each axis of its operand goes.
struct Movement : Primitive {
  /// Position p on an axis of the operand becomes position `p + shift` on `axis` of the result.
  struct Destination {
    size_t axis;
    int64_t shift;
  };
  /// One for each axis of the operand.
  virtual std::vector<Destination> destinations() const = 0;
  /// The value of the positions that nothing moves to.
  virtual double fillValue() const { return 0; }

  size_t operandCount() const final { return 1; }
  void evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const final;
};

struct Transpose final : Movement {
  Shape permutation;

  explicit Transpose(Shape permutation = {}) : permutation(std::move(permutation)) {}
  std::string_view kind() const override { return "Transpose"; }
  Attributes attributes() override { return {{"permutation", &permutation}}; }
  Types infer(const Types &operands) const override;
  std::vector<Destination> destinations() const override;

  /// The permutation that undoes this one.
  Shape inverse() const;
};

struct Pad final : Movement {
  Shape before;
  Shape after;
  double fill = 0;

  std::string_view kind() const override { return "Pad"; }
  Attributes attributes() override {
    return {{"before", &before}, {"after", &after}, {"fill", &fill}};
  }
  Types infer(const Types &operands) const override;
  std::vector<Destination> destinations() const override;
  double fillValue() const override { return fill; }
};

} // namespace ingot
