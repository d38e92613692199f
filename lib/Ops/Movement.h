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

/// An operator that is wholly described by where each element of its result comes from.
struct Movement : Primitive {
  /// Position p on `axis` of the result reads position `offset + p * step` of the operand.
  struct Source {
    size_t axis;
    int64_t offset = 0;
    int64_t step = 1;
  };
  /// One for each axis of the operand. Only a step of 1 may lead outside it.
  virtual std::vector<Source> sources(const Shape &operand) const = 0;
  /// The value of the positions outside the operand.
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
  std::vector<Source> sources(const Shape &operand) const override;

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
  std::vector<Source> sources(const Shape &operand) const override;
  double fillValue() const override { return fill; }
};

/// Along each axis, `shape` positions from `starts`, `steps` apart.
struct Slice final : Movement {
  Shape starts;
  Shape steps;
  Shape shape;

  std::string_view kind() const override { return "Slice"; }
  Attributes attributes() override {
    return {{"starts", &starts}, {"steps", &steps}, {"shape", &shape}};
  }
  Types infer(const Types &operands) const override;
  std::vector<Source> sources(const Shape &operand) const override;
};

struct Broadcast final : Movement {
  Shape shape;

  explicit Broadcast(Shape shape = {}) : shape(std::move(shape)) {}
  std::string_view kind() const override { return "Broadcast"; }
  Attributes attributes() override { return {{"shape", &shape}}; }
  Types infer(const Types &operands) const override;
  std::vector<Source> sources(const Shape &operand) const override;
};

} // namespace ingot
