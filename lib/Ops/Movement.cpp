#include "Ops/Movement.h"

#include "Support/Arithmetic.h"
#include "Tensor/Indexing.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace ingot {
namespace {

/// Copies the elements of `from` to `to`, where they lie `toStrides` elements apart.
void scatter(const Tensor &from, std::byte *to, Index toStrides) {
  Shape shape = from.shape();
  Index fromStrides = stridesOf(shape);
  int64_t elementBytes = byteSize(from.kind());
  // Trailing axes that stay together are copied as one piece.
  int64_t pieceBytes = elementBytes;
  while (!shape.empty() && toStrides.back() == fromStrides.back()) {
    pieceBytes *= shape.back();
    for (Index *list : {&shape, &fromStrides, &toStrides})
      list->pop_back();
  }
  auto copyPieces = [&](auto bytes) {
    forEachRun(shape, {fromStrides, toStrides}, from.size(), [&](const StridedRun &run) {
      const std::byte *source = from.data() + run.first[0] * elementBytes;
      std::byte *target = to + run.first[1] * elementBytes;
      int64_t sourceStep = run.step[0] * elementBytes;
      int64_t targetStep = run.step[1] * elementBytes;
      for (int64_t piece = 0, count = run.length; piece < count; ++piece)
        std::memcpy(target + piece * targetStep, source + piece * sourceStep, bytes);
    });
  };
  // Nearly all weights move four bytes at a time, and a memcpy of known size is one instruction.
  if (pieceBytes == 4)
    copyPieces(std::integral_constant<size_t, 4>());
  else
    copyPieces(pieceBytes);
}

} // namespace

Types Reshape::infer(const Types &operands) const {
  Type result = operands[0].withShape(shape);
  require(result.size() == operands[0].size(), "the shape {} has another size", toString(shape));
  return {result};
}

void Reshape::evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const {
  std::copy_n(operands[0].data(), operands[0].type().bytes(), results[0].data());
}

void Movement::evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const {
  const Tensor &x = operands[0];
  Tensor &result = results[0];
  int64_t elementBytes = byteSize(x.kind());
  if (result.size() > x.size()) {
    Tensor fill = Tensor::fromValues({x.kind(), {}}, {fillValue()});
    for (int64_t index = 0; index < result.size(); ++index)
      std::copy_n(fill.data(), elementBytes, result.data() + index * elementBytes);
  }
  if (x.size() == 0)
    return;

  Index resultStrides = stridesOf(result.shape());
  Index strides;
  int64_t origin = 0;
  for (Destination destination : destinations()) {
    strides.push_back(resultStrides[destination.axis]);
    origin += destination.shift * strides.back();
  }
  scatter(x, result.data() + origin * elementBytes, strides);
}

Types Transpose::infer(const Types &operands) const {
  Shape axes(operands[0].rank());
  std::iota(axes.begin(), axes.end(), 0);
  require(std::ranges::is_permutation(permutation, axes), "{} is no permutation of the axes",
          toString(permutation));
  Shape shape;
  for (int64_t axis : permutation)
    shape.push_back(operands[0].shape()[axis]);
  return {operands[0].withShape(shape)};
}

Shape Transpose::inverse() const {
  Shape result(permutation.size());
  for (int64_t position = 0; int64_t axis : permutation)
    result[axis] = position++;
  return result;
}

std::vector<Movement::Destination> Transpose::destinations() const {
  std::vector<Destination> result;
  for (size_t axis : inverse())
    result.push_back({axis, 0});
  return result;
}

Types Pad::infer(const Types &operands) const {
  Shape shape = operands[0].shape();
  require(before.size() == shape.size() && after.size() == shape.size(),
          "needs one pad before and one after each axis");
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    require(before[axis] >= 0 && after[axis] >= 0, "a pad is negative");
    shape[axis] = checkedAdd(shape[axis], checkedAdd(before[axis], after[axis]));
  }
  return {operands[0].withShape(shape)};
}

std::vector<Movement::Destination> Pad::destinations() const {
  std::vector<Destination> result;
  for (int64_t shift : before)
    result.push_back({result.size(), shift});
  return result;
}

Value Builder::reshape(Value x, Shape shape) {
  return shape == x.shape() ? x : graph_.apply(Reshape(std::move(shape)), {x});
}

Value Builder::transpose(Value x, Shape permutation) {
  return graph_.apply(Transpose(std::move(permutation)), {x});
}

Value Builder::pad(Value x, Shape before, Shape after, double fill) {
  Pad op;
  op.before = std::move(before);
  op.after = std::move(after);
  op.fill = fill;
  return graph_.apply(op, {x});
}

} // namespace ingot
