// sum((x - p) * (w - q)) = sum(x * w) - p * sum(w) - q * (sum(x) - count * p)
#include "Ops/IntegerProducts.h"

#include "Ops/Conv.h"
#include "Ops/Movement.h"
#include "Ops/Quantize.h"

#include <algorithm>

namespace ingot {
namespace {

using enum ElemKind;

/// The number that all elements of a constant are, if there is one.
std::optional<double> uniformValue(Value value) {
  while (producer<Reshape>(value) || producer<Transpose>(value))
    value = operandOf(value);
  if (!constantOf(value) || value.type().size() == 0)
    return std::nullopt;
  auto [least, most] = std::ranges::minmax(constantOf(value)->toValues());
  return least == most ? std::optional(least) : std::nullopt;
}

/// The same differences in `kind`. A zero point that is one known number becomes a scalar constant.
OffsetIntegers inKind(OffsetIntegers x, ElemKind kind) {
  ElemKind from = x.integers.kind();
  require(from == U8 || from == I8, "needs u8 or i8, not {}", from);
  require(x.zeroPoint.kind() == from, "the zero point must have its operand's kind");
  double shift = from == kind ? 0 : kind == U8 ? 128 : -128;
  auto shifted = [&](Value value) {
    return from == kind ? value : cast(cast(value, I32) + shift, kind);
  };
  std::optional<double> known = uniformValue(x.zeroPoint);
  return {shifted(x.integers),
          known ? builderOf(x.integers).scalar(kind, *known + shift) : shifted(x.zeroPoint)};
}

/// Conv can only pad with a number that is known when compiling.
Value paddedWithZeroPoint(OffsetIntegers x, const Window &window) {
  auto onAllAxes = [](Shape pads) {
    pads.insert(pads.begin(), 0);
    pads.push_back(0);
    return pads;
  };
  // Subtracting wraps around, and adding undoes that.
  Value padded =
      builderOf(x.integers)
          .pad(x.integers - x.zeroPoint, onAllAxes(window.padsBefore), onAllAxes(window.padsAfter));
  return padded + x.zeroPoint;
}

/// For each output channel of `conv`, the sum of the elements of `x` that it reads.
Value windowSums(const Conv &conv, Value x, Shape weightsShape) {
  Builder b = builderOf(x);
  int64_t outputs = std::exchange(weightsShape[0], conv.groups);
  Value sums = b.graph().apply(conv, {x, filled(b, Type(I8, weightsShape), 1)});
  if (conv.groups == 1 || conv.groups == outputs)
    return sums;
  Shape shape = sums.shape();
  shape.push_back(outputs / conv.groups);
  Value repeated = broadcastTo(unsqueeze(sums, -1), shape);
  shape.pop_back();
  shape.back() = outputs;
  return reshape(repeated, shape);
}

} // namespace

Value integerConv(OffsetIntegers x, OffsetIntegers weights, Window window, int64_t groups) {
  x.zeroPoint = reshape(x.zeroPoint, {});
  weights.zeroPoint = reshape(weights.zeroPoint, {weights.zeroPoint.type().size()});
  x = inKind(x, U8);
  weights = inKind(weights, I8);

  Conv conv(withDefaults(std::move(window), x.integers.type()), groups);
  Shape noPads(conv.window.padsBefore.size(), 0);
  if (auto known = uniformValue(x.zeroPoint)) {
    conv.padValue = static_cast<int64_t>(*known);
  } else if (conv.window.padsBefore != noPads || conv.window.padsAfter != noPads) {
    x.integers = paddedWithZeroPoint(x, conv.window);
    conv.window.padsBefore = conv.window.padsAfter = noPads;
  }

  Value sums = builderOf(x.integers).graph().apply(conv, {x.integers, weights.integers});
  const Shape &shape = weights.integers.shape();
  Value xZero = cast(x.zeroPoint, I32);
  if (!isZero(x.zeroPoint))
    sums = sums - sum(cast(weights.integers, I32), axisRange(1, std::ssize(shape))) * xZero;
  if (!isZero(weights.zeroPoint)) {
    Value xSums = windowSums(conv, x.integers, shape);
    int64_t depth = weights.integers.type().size() / shape[0];
    xSums = xSums - xZero * depth;
    sums = sums - xSums * cast(weights.zeroPoint, I32);
  }
  return sums;
}

Value integerMatMul(OffsetIntegers a, OffsetIntegers b) {
  a = inKind(a, U8);
  b = inKind(b, I8);
  Value sums = builderOf(a.integers).matmul(a.integers, b.integers);
  Value aZero = cast(a.zeroPoint, I32);
  if (!isZero(a.zeroPoint))
    sums = sums - sum(cast(b.integers, I32), {-2}, b.integers.rank() > 2) * aZero;
  if (!isZero(b.zeroPoint)) {
    Value rowSums = sum(cast(a.integers, I32), {-1}, true);
    rowSums = rowSums - aZero * extent(a.integers, -1);
    sums = sums - rowSums * cast(b.zeroPoint, I32);
  }
  return sums;
}

} // namespace ingot
