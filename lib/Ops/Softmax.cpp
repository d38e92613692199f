#include "Ops/Softmax.h"

namespace ingot {

Values Softmax::decompose(Builder &b, const Values &operands) const {
  ElemKind kind = operands[0].kind();
  Value x = b.cast(operands[0], arithmeticKind(kind));
  Value e = b.exp(x - b.reduceMax(x, {axis}, true)); // Subtracting the maximum keeps exp finite.
  return {b.cast(e / b.reduceSum(e, {axis}, true), kind)};
}

Value Builder::softmax(Value x, int64_t axis) { return graph_.apply(Softmax(axis), {x}); }

} // namespace ingot
