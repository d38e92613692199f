#include "Ops/Arrays.h"

#include "Ops/Lookup.h"
#include "Ops/Movement.h"
#include "Ops/Ordered.h"
#include "Ops/Pool.h"
#include "Ops/Reduce.h"
#include "Support/Arithmetic.h"

#include <algorithm>
#include <numeric>

namespace ingot {
namespace {

using enum ElemKind;

template <typename Kind>
Value append(Kind op, const Values &operands) {
  return operands[0].node().graph->apply(std::move(op), operands);
}

/// `x` as [everything before `axis`, `axis`, everything after].
Value aroundAxis(Value x, size_t axis) {
  std::span<const int64_t> shape = x.shape();
  return reshape(x, {product(shape.first(axis)), shape[axis], product(shape.subspan(axis + 1))});
}

Value asIndexVector(Value indices) {
  require(isInteger(indices.kind()), "indices must be integers, not {}", indices.kind());
  return reshape(cast(indices, I64), {indices.type().size()});
}

} // namespace

int64_t extent(Value x, int64_t axis) { return x.shape()[resolveAxis(axis, x.rank())]; }

Shape axisRange(int64_t first, int64_t end) {
  Shape axes(std::max<int64_t>(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Shape broadcastShapes(Shape a, Shape b) {
  size_t rank = std::max(a.size(), b.size());
  a.insert(a.begin(), rank - a.size(), 1);
  b.insert(b.begin(), rank - b.size(), 1);
  for (size_t axis = 0; axis < rank; ++axis) {
    require(a[axis] == b[axis] || a[axis] == 1 || b[axis] == 1, "the shapes do not broadcast");
    if (a[axis] == 1)
      a[axis] = b[axis];
  }
  return a;
}

Value constantVector(Builder &b, ElemKind kind, const std::vector<double> &numbers) {
  return b.constant(Tensor::fromValues({kind, {std::ssize(numbers)}}, numbers));
}

Value indexVector(Builder &b, const Shape &indices) {
  Tensor tensor({I64, {std::ssize(indices)}});
  std::ranges::copy(indices, tensor.elements<int64_t>().begin());
  return b.constant(tensor);
}

Value filled(Builder &b, const Type &type, double number) {
  return broadcastTo(b.scalar(type.kind(), number), type.shape());
}

Value positionsAlong(Value like, int64_t axis) {
  Tensor positions({I64, {extent(like, axis)}});
  std::iota(positions.elements<int64_t>().begin(), positions.elements<int64_t>().end(), 0);
  return alongAxis(builderOf(like).constant(positions), axis, like.rank());
}

Value unsqueeze(Value x, int64_t axis) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + resolveAxis(axis, x.rank() + 1), 1);
  return reshape(x, shape);
}

Value squeeze(Value x, int64_t axis) {
  require(extent(x, axis) == 1, "axis {} of {} is not of extent 1", axis, x.type());
  Shape shape = x.shape();
  shape.erase(shape.begin() + resolveAxis(axis, x.rank()));
  return reshape(x, shape);
}

Value alongAxis(Value vector, int64_t axis, size_t rank) {
  Shape shape(rank - resolveAxis(axis, rank), 1);
  shape[0] = vector.type().size();
  return reshape(vector, shape);
}

Value transpose(Value x, Shape permutation) {
  return permutation == axisRange(0, x.rank()) ? x
                                               : builderOf(x).transpose(x, std::move(permutation));
}

Value moveAxis(Value x, int64_t from, int64_t to) {
  Shape axes = axisRange(0, x.rank());
  int64_t moved = axes[resolveAxis(from, x.rank())];
  std::erase(axes, moved);
  axes.insert(axes.begin() + resolveAxis(to, x.rank()), moved);
  return transpose(x, axes);
}

Value broadcastTo(Value x, const Shape &shape) {
  return x.shape() == shape ? x : append(Broadcast(shape), {x});
}

Value slice(Value x, int64_t axis, int64_t start, int64_t count, int64_t step) {
  if (start == 0 && step == 1 && count == extent(x, axis))
    return x;
  size_t sliced = resolveAxis(axis, x.rank());
  Slice op;
  op.starts = Shape(x.rank());
  op.steps = Shape(x.rank(), 1);
  op.shape = x.shape();
  op.starts[sliced] = count == 0 ? 0 : start;
  op.steps[sliced] = count <= 1 ? 1 : step;
  op.shape[sliced] = count;
  return append(op, {x});
}

Value flip(Value x, int64_t axis) {
  return slice(x, axis, extent(x, axis) - 1, extent(x, axis), -1);
}

Value padAxis(Value x, int64_t axis, int64_t before, int64_t after, double fill) {
  int64_t length = checkedAdd(extent(x, axis), checkedAdd(before, after));
  Shape padsBefore(x.rank());
  Shape padsAfter(x.rank());
  int64_t added = padsBefore[resolveAxis(axis, x.rank())] = std::max<int64_t>(before, 0);
  padsAfter[resolveAxis(axis, x.rank())] = std::max<int64_t>(after, 0);
  if (before > 0 || after > 0)
    x = builderOf(x).pad(x, padsBefore, padsAfter, fill);
  return slice(x, axis, checkedAdd(added, checkedMultiply(before, -1)), length);
}

Value concat(const Values &parts, int64_t axis) {
  require(!parts.empty(), "there is nothing to concatenate");
  auto joined = static_cast<int64_t>(resolveAxis(axis, parts[0].rank()));
  // In rounds, so that no kernel has very many operands.
  constexpr int64_t mostParts = 16;
  if (std::ssize(parts) <= mostParts)
    return parts.size() == 1 ? parts[0] : append(Concat(joined, std::ssize(parts)), parts);
  Values larger;
  for (int64_t first = 0; first < std::ssize(parts); first += mostParts)
    larger.push_back(concat(
        {parts.begin() + first, parts.begin() + std::min(first + mostParts, std::ssize(parts))},
        axis));
  return concat(larger, axis);
}

Value gather(Value x, Value indices, int64_t axis) {
  size_t taken = resolveAxis(axis, x.rank());
  Shape shape = x.shape();
  shape.insert(shape.erase(shape.begin() + taken), indices.shape().begin(), indices.shape().end());
  return reshape(append(Gather(), {aroundAxis(x, taken), asIndexVector(indices)}), shape);
}

Value normalizedIndices(Value indices, int64_t extent) {
  require(isInteger(indices.kind()), "indices must be integers, not {}", indices.kind());
  auto limit = static_cast<double>(extent);
  indices = cast(indices, I64);
  Value fromEnd = indices + limit;
  indices = select(less(indices, 0), fromEnd, indices);
  Value isInside = equal(clamp(indices, 0, limit - 1), indices);
  // Beyond any tensor that fits in memory, yet small enough to be multiplied by a stride.
  return select(isInside, indices, 0x1p36 + 1);
}

Value flatIndices(Value x, Value indices, int64_t axis) {
  require(indices.rank() == x.rank(), "the indices must have the rank of the data");
  size_t taken = resolveAxis(axis, x.rank());
  Index strides = stridesOf(x.shape());
  Value offsets =
      normalizedIndices(indices, x.shape()[taken]) * static_cast<double>(strides[taken]);
  for (size_t other = 0; other < x.rank(); ++other) {
    if (other == taken)
      continue;
    require(indices.shape()[other] <= x.shape()[other],
            "the indices are longer than the data along axis {}", other);
    offsets = offsets + positionsAlong(indices, other) * static_cast<double>(strides[other]);
  }
  return offsets;
}

Value gatherElements(Value x, Value indices, int64_t axis) {
  Value offsets = flatIndices(x, indices, axis);
  return gather(reshape(x, {x.type().size()}), offsets, 0);
}

Value scatterRows(Value x, Value rows, Value updates, std::optional<Opcode> combiner) {
  require(x.rank() > 0, "cannot scatter into a scalar");
  Shape expected = rows.shape();
  expected.insert(expected.end(), x.shape().begin() + 1, x.shape().end());
  require(updates.shape() == expected, "the updates must have the shape {}", toString(expected));
  int64_t inner = product(std::span(x.shape()).subspan(1));
  Values operands = {reshape(x, {x.shape()[0], inner}), asIndexVector(rows),
                     reshape(updates, {rows.type().size(), inner})};
  return reshape(append(Scatter(combiner), operands), x.shape());
}

Value argSort(Value x, int64_t axis, bool descending) {
  Value moved = moveAxis(x, axis, -1);
  Value rows =
      reshape(moved, {product(std::span(moved.shape()).first(x.rank() - 1)), extent(x, axis)});
  return moveAxis(reshape(append(ArgSort(descending), {rows}), moved.shape()), -1, axis);
}

Value accumulate(Opcode combiner, Value x, int64_t axis) {
  return reshape(append(Scan(combiner), {aroundAxis(x, resolveAxis(axis, x.rank()))}), x.shape());
}

Value reduce(Opcode combiner, Value x, Shape axes, bool keepAxes) {
  return append(Reduce(combiner, std::move(axes), keepAxes), {x});
}

// A NaN is the extreme, as in NumPy.
Value argExtreme(Opcode combiner, Value x, int64_t axis, bool last) {
  require(extent(x, axis) > 0, "axis {} is empty", axis);
  Value isExtreme = equal(x, reduce(combiner, x, {axis}, true));
  if (isFloat(x.kind()))
    isExtreme = isExtreme | isNaN(x);
  Value candidates =
      select(isExtreme, positionsAlong(x, axis), last ? 0 : static_cast<double>(extent(x, axis)));
  return reduce(last ? Opcode::Max : Opcode::Min, candidates, {axis}, true);
}

Value sumPool(Value x, Shape size, Window window) {
  return append(SumPool(std::move(size), withDefaults(std::move(window), x.type())), {x});
}

Value matrixProduct(Value a, Value b) {
  require(a.rank() > 0 && b.rank() > 0, "cannot multiply scalars as matrices");
  if (b.rank() == 1)
    return squeeze(matrixProduct(a, unsqueeze(b, 1)), -1);
  if (a.rank() == 1)
    return squeeze(matrixProduct(unsqueeze(a, 0), b), -2);
  require(extent(a, -1) == extent(b, -2), "the inner dimensions of {} and {} differ", a.type(),
          b.type());
  bool isPrimitive = isFloat(a.kind()) || (a.kind() == U8 && b.kind() == I8);
  if (!isPrimitive || extent(a, -1) == 0) {
    Value rows = unsqueeze(a, -1);
    return sum(rows * unsqueeze(b, -3), {-2});
  }
  if (b.rank() > 2) {
    Shape batch = broadcastShapes({a.shape().begin(), a.shape().end() - 2},
                                  {b.shape().begin(), b.shape().end() - 2});
    for (Value *matrices : {&a, &b}) {
      Shape shape = batch;
      shape.insert(shape.end(), matrices->shape().end() - 2, matrices->shape().end());
      *matrices = broadcastTo(*matrices, shape);
    }
  }
  return builderOf(a).matmul(a, b);
}

} // namespace ingot
