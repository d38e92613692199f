#pragma once

#include "Ops/Arrays.h"
#include "Support/Arithmetic.h"
#include "Support/Random.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace ingot {

/// Grows a graph of integer nodes, whose results are exact in any order.
class RandomGraph {
public:
  explicit RandomGraph(Random &random) : random_(random) {
    Shape shape(random.integer(0, 4));
    for (int64_t &extent : shape)
      extent = random.integer(1, std::array{0, 40'000, 200, 20, 9}[shape.size()]);
    values_ = {newInput(shape)};
    for (int step = 0; step < 12; ++step)
      values_.push_back(next(recent()));
    b_.output("last", values_.back());
    b_.output("any", values_[random.integer(0, std::ssize(values_) - 1)]);
  }

  Function function{"random"};

private:
  Value recent() {
    return values_[random_.integer(std::max<int64_t>(0, std::ssize(values_) - 3),
                                   std::ssize(values_) - 1)];
  }
  Value newInput(const Shape &shape) {
    return b_.input(std::to_string(function.inputs().size()), {ElemKind::I32, shape});
  }
  Shape numbers(size_t count, int64_t low, int64_t high) {
    Shape result(count);
    for (int64_t &number : result)
      number = random_.integer(low, high);
    return result;
  }
  Shape shuffledAxes(size_t rank) {
    Shape axes(rank);
    std::iota(axes.begin(), axes.end(), 0);
    for (int64_t axis = 1; axis < std::ssize(axes); ++axis)
      std::swap(axes[axis], axes[random_.integer(0, axis)]);
    return axes;
  }
  Value partnerFor(Value x) {
    for (Value earlier : values_)
      if (earlier.shape() == x.shape() && random_.integer(0, 1) == 0)
        return earlier;
    Shape shape = x.shape();
    for (int64_t &extent : shape)
      extent = random_.integer(0, 2) == 0 ? 1 : extent;
    return newInput({shape.begin() + random_.integer(0, std::ssize(shape)), shape.end()});
  }

  Value alongOneAxis(Value x, int64_t axis) {
    int64_t length = extent(x, axis);
    switch (random_.integer(0, 6)) {
    case 0:
      return flip(slice(x, axis, length / 3, (length + 3) / 4, 2 - length % 2), axis);
    case 1:
      return broadcastTo(slice(x, axis, length - 1, 1), x.shape());
    case 2:
      return concat({slice(x, axis, 0, length / 2), x}, axis);
    case 3:
      return gather(x, indexVector(b_, numbers(5, -length, length - 1)), axis);
    case 4: {
      Value rows = indexVector(b_, numbers(extent(x, 0), 0, extent(x, 0) - 1));
      return scatterRows(x, rows, b_.abs(x),
                         length % 2 == 0 ? std::optional(Opcode::Add) : std::nullopt);
    }
    case 5:
      return accumulate(Opcode::Add, x, axis);
    default:
      return cast(argSort(x & 7, axis, length % 2 == 0), ElemKind::I32);
    }
  }

  Value next(Value x) {
    size_t rank = x.rank();
    Shape axes = shuffledAxes(rank);
    if (rank > 0 && random_.integer(0, 2) == 0)
      return alongOneAxis(x, axes[0]);
    switch (random_.integer(0, 11)) {
    case 0:
      return b_.transpose(x, axes);
    case 1: {
      Shape before = numbers(rank, 0, 2);
      return b_.pad(x, before, numbers(rank, 0, 1), 5);
    }
    case 2:
      return b_.reshape(x, {x.shape().rbegin(), x.shape().rend()});
    case 3:
      axes.resize(random_.integer(0, std::ssize(axes)));
      return random_.integer(0, 1) == 0 ? b_.reduceSum(x, axes, true) : b_.reduceMin(x, axes);
    case 4:
      return rank < 3 ? b_.abs(x)
                      : b_.maxPool(
                            x, Shape(rank - 2, 2),
                            {.strides = numbers(rank - 2, 1, 2), .padsBefore = Shape(rank - 2, 1)});
    case 5:
      return b_.cast(b_.cast(x, ElemKind::I16), ElemKind::I32);
    case 6:
      return b_.max(x, partnerFor(x));
    case 8: {
      Value other = partnerFor(x);
      return select(less(x, other), x ^ other, other);
    }
    case 9:
      return x / partnerFor(x);
    case 7:
      return x * partnerFor(x);
    default:
      return partnerFor(x) - x;
    }
  }

  Random &random_;
  Builder b_{function};
  Values values_;
};

} // namespace ingot
