#include "Ops/Quantize.h"

#include <algorithm>

namespace ingot {
namespace {

bool isFilledWith(Value value, double number) {
  const Tensor *tensor = constantOf(value);
  return tensor && std::ranges::all_of(tensor->toValues(), [&](double x) { return x == number; });
}

/// Applies `formula` to checked operands. Its zero point is unset if that is known to be zero.
template <typename Formula>
Values withParameters(Builder &b, const Values &operands, Formula formula) {
  Value x = operands[0];
  Value scale = operands[1];
  Value zeroPoint = operands[2];
  requireFloat(scale.type());
  require(isInteger(zeroPoint.kind()), "the zero point must be an integer");
  ElemKind wide = arithmeticKind(scale.kind());
  Value wideX = b.cast(x, wide);
  Value wideScale = b.cast(scale, wide);
  Value result = formula(wideX, wideScale, isZero(zeroPoint) ? Value() : b.cast(zeroPoint, wide));
  require(result.shape() == x.shape(), "the scale and zero point must broadcast to the operand");
  return {result};
}

} // namespace

bool isZero(Value value) { return isFilledWith(value, 0); }

Values Quantize::decompose(Builder &b, const Values &operands) const {
  requireFloat(operands[0].type());
  return withParameters(b, operands, [&](Value x, Value scale, Value zeroPoint) {
    Value steps = b.round(isFilledWith(scale, 1) ? x : x / scale);
    return b.cast(zeroPoint ? steps + zeroPoint : steps, operands[2].kind());
  });
}

Values Dequantize::decompose(Builder &b, const Values &operands) const {
  require(operands[0].kind() == operands[2].kind(), "the zero point must have the operand's kind");
  return withParameters(b, operands, [&](Value x, Value scale, Value zeroPoint) {
    return b.cast((zeroPoint ? x - zeroPoint : x) * scale, operands[1].kind());
  });
}

Value Builder::quantize(Value x, Value scale, Value zeroPoint) {
  return graph_.apply(Quantize(), {x, scale, zeroPoint});
}

Value Builder::dequantize(Value x, Value scale, Value zeroPoint) {
  return graph_.apply(Dequantize(), {x, scale, zeroPoint});
}

} // namespace ingot
