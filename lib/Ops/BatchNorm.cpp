#include "Ops/BatchNorm.h"

namespace ingot {

Values BatchNorm::decompose(Builder &b, const Values &operands) const {
  Value x = operands[0];
  size_t channelAxis = resolveAxis(axis, x.rank());
  Shape alongAxis(x.rank() - channelAxis, 1);
  alongAxis[0] = x.shape()[channelAxis];
  auto parameter = [&](size_t index) {
    require(operands[index].shape() == Shape{alongAxis[0]}, "needs four vectors of {} elements",
            alongAxis[0]);
    return b.reshape(operands[index], alongAxis);
  };
  Value scale = parameter(1);
  Value bias = parameter(2);
  Value mean = parameter(3);
  Value variance = parameter(4);

  // One multiplication and one addition of x, which a convolution can absorb.
  Value factor = scale / b.sqrt(variance + b.scalar(x.kind(), epsilon));
  Value shift = bias - mean * factor;
  return {x * factor + shift};
}

Value Builder::batchNorm(Value x, Value scale, Value bias, Value mean, Value variance,
                         double epsilon, int64_t axis) {
  return graph_.apply(BatchNorm(epsilon, axis), {x, scale, bias, mean, variance});
}

} // namespace ingot
