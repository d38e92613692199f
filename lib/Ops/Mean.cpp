#include "Ops/Mean.h"

namespace ingot {

int64_t Mean::count(const Type &x) const {
  int64_t result = 1;
  for (int64_t axis : axes)
    result *= x.shape()[resolveAxis(axis, x.rank())];
  return result;
}

Values Mean::decompose(Builder &b, const Values &operands) const {
  Value x = operands[0];
  if (x.kind() != ElemKind::Complex64)
    requireFloat(x.type());
  ElemKind wide = arithmeticKind(x.kind()); // The sum may overflow f16 where the mean does not.
  Value sum = b.reduceSum(b.cast(x, wide), axes, keepAxes);
  return {b.cast(sum / b.scalar(wide, static_cast<double>(count(x.type()))), x.kind())};
}

Value Builder::mean(Value x, Shape axes, bool keepAxes) {
  return graph_.apply(Mean(std::move(axes), keepAxes), {x});
}

} // namespace ingot
