#include "Onnx/Operators/Quantized.h"

#include "Onnx/Operators/RequireShape.h"
#include "Onnx/Operators/Windows.h"
#include "Ops/Window.h"

namespace ingot::onnx {
namespace {

using enum ElemKind;

/// A scale or a zero point that is one number, or one for each of `count` channels.
Value perChannel(Value parameter, int64_t count) {
  if (parameter.type().size() == 1)
    return perTensor(parameter);
  requireShape("a scale or zero point", parameter, {count});
  return parameter;
}

Value perMatrixLine(Value parameter, Value matrix, int64_t lineAxis, int64_t summedAxis) {
  if (parameter.type().size() == 1)
    return perTensor(parameter);
  require(matrix.rank() >= 2, "a vector has one scale and one zero point");
  if (parameter.rank() == 1)
    parameter = alongAxis(parameter, lineAxis, 2);
  Shape shape = matrix.shape();
  shape[resolveAxis(summedAxis, shape.size())] = 1;
  requireBroadcastsTo("a scale or zero point", parameter, shape);
  return parameter;
}

/// A scale or a zero point of QuantizeLinear or DequantizeLinear, shaped to broadcast against `x`.
Value spreadOver(Call &call, Value x, Value parameter) {
  int64_t axis = call.integer("axis", 1);
  int64_t blockSize = call.integer("block_size", 0);
  require(blockSize >= 0, "block_size is negative");
  if (parameter.type().size() == 1)
    return perTensor(parameter);
  int64_t length = extent(x, axis);
  if (blockSize == 0)
    return alongAxis(perChannel(parameter, length), axis, x.rank());

  Shape shape = x.shape();
  axis = resolveAxis(axis, x.rank());
  int64_t blocks = shape[axis] = length / blockSize + (length % blockSize != 0);
  requireShape("a scale or zero point", parameter, shape);
  blockSize = std::min(blockSize, length);
  Shape repeatedShape = shape;
  repeatedShape.insert(repeatedShape.begin() + axis + 1, blockSize);
  Value repeated = broadcastTo(unsqueeze(parameter, axis + 1), repeatedShape);
  shape[axis] = blocks * blockSize;
  return slice(reshape(repeated, shape), axis, 0, length);
}

Outputs quantizeLinear(Call &call) {
  call.ignore("saturate"); // It is for 8-bit floats.
  Value x = call.input(0);
  Value given = call.optionalInput(2);
  ElemKind kind = given ? given.kind() : U8;
  if (call.integer("output_dtype", 0) != 0)
    kind = call.kind("output_dtype");
  Value zeroPoint = spreadOver(call, x, zeroPointOr0(call, 2, kind));
  Value scale = spreadOver(call, x, call.input(1));

  ElemKind precision = isFloat(scale.kind()) ? scale.kind() : F64;
  if (call.integer("precision", 0) != 0)
    precision = call.kind("precision");
  require(isFloat(precision), "cannot divide in {}", precision);
  x = cast(x, precision);
  scale = cast(scale, precision);
  if (isHalf(precision)) { // The quotient is rounded to 16 bits before it is rounded to a step.
    x = x / scale;
    scale = call.b.scalar(precision, 1);
  }
  return call.b.quantize(x, scale, zeroPoint);
}

Outputs dequantizeLinear(Call &call) {
  Value x = call.input(0);
  require(isInteger(x.kind()), "needs integers, not {}", x.kind());
  Value scale = spreadOver(call, x, call.input(1));
  Value zeroPoint = spreadOver(call, x, zeroPointOr0(call, 2, x.kind()));
  requireFloat(scale.type());
  ElemKind kind = call.integer("output_dtype", 0) != 0 ? call.kind("output_dtype") : scale.kind();
  require(isFloat(kind), "cannot dequantize to {}", kind);
  if (byteSize(x.kind()) == 1)
    return cast(call.b.dequantize(x, kind == scale.kind() ? scale : widened(scale), zeroPoint),
                kind);
  // No product runs on wider integers. As plain arithmetic, a bias folds to a constant at once.
  scale = widened(scale);
  Value steps = cast(x, scale.kind());
  return cast((steps - cast(zeroPoint, scale.kind())) * scale, kind);
}

Outputs dynamicQuantizeLinear(Call &call) {
  Value x = call.input();
  require(x.kind() == F32, "needs f32, not {}", x.kind());
  Shape allAxes = axisRange(0, std::ssize(x.shape()));
  Value low = minimum(reduce(Opcode::Min, x, allAxes), 0);
  Value high = maximum(reduce(Opcode::Max, x, allAxes), 0);
  Value step = (high - low) / 255;
  Value scale = select(equal(step, 0), 1, step);
  Value zeroPoint = cast(round(-low / scale), U8);
  return Values{call.b.quantize(x, scale, zeroPoint), scale, zeroPoint};
}

/// Where an operator has the integers and the zero point of one factor.
struct FactorInputs {
  size_t integers, zeroPoint;
};

OffsetIntegers factorAt(Call &call, FactorInputs inputs) {
  Value integers = call.input(inputs.integers);
  return {integers, zeroPointOr0(call, inputs.zeroPoint, integers.kind())};
}

/// NumPy's matmul, except that the axis that promotes a vector stays.
Value matrixSums(OffsetIntegers a, OffsetIntegers b) {
  require(a.integers.rank() > 0 && b.integers.rank() > 0, "cannot multiply a scalar");
  a.zeroPoint = perRow(a.zeroPoint, a.integers);
  b.zeroPoint = perColumn(b.zeroPoint, b.integers);
  if (a.integers.rank() == 1)
    a.integers = unsqueeze(a.integers, 0);
  if (b.integers.rank() == 1)
    b.integers = unsqueeze(b.integers, 1);
  if (b.integers.rank() > 2) {
    auto batchOf = [](Value x) { return Shape(x.shape().begin(), x.shape().end() - 2); };
    Shape batch = broadcastShapes(batchOf(a.integers), batchOf(b.integers));
    for (Value *matrix : {&a.integers, &b.integers}) {
      Shape shape = batch;
      shape.insert(shape.end(), matrix->shape().end() - 2, matrix->shape().end());
      *matrix = broadcastTo(*matrix, shape);
    }
  }
  return integerMatMul(a, b);
}

Value withoutPromotedAxes(Value product, Value a, Value b) {
  if (a.rank() == 1)
    product = squeeze(product, -2);
  return b.rank() == 1 ? squeeze(product, -1) : product;
}

Outputs matMulInteger(Call &call) {
  OffsetIntegers a = factorAt(call, {0, 2});
  OffsetIntegers b = factorAt(call, {1, 3});
  return withoutPromotedAxes(matrixSums(a, b), a.integers, b.integers);
}

Outputs qLinearMatMul(Call &call) {
  OffsetIntegers a = factorAt(call, {0, 2});
  OffsetIntegers b = factorAt(call, {3, 5});
  Value sums = matrixSums(a, b);
  Value aScale = widened(perRow(call.input(1), a.integers));
  Value bScale = widened(perColumn(call.input(4), b.integers));
  return withoutPromotedAxes(requantize(call, sums, aScale * bScale, 6), a.integers, b.integers);
}

/// The result has its channels last.
Value convolutionSums(Call &call, FactorInputs xInputs, FactorInputs weightInputs) {
  OffsetIntegers x = factorAt(call, xInputs);
  OffsetIntegers weights = factorAt(call, weightInputs);
  require(x.integers.rank() >= 3 && weights.integers.rank() == x.integers.rank(),
          "needs [batch, channels, spatial...] and weights with as many axes");
  x = {channelsLast(x.integers), perTensor(x.zeroPoint)};
  weights = {channelsLast(weights.integers),
             perChannel(weights.zeroPoint, extent(weights.integers, 0))};
  Shape kernel = spatialPart(weights.integers.shape());
  Window window = readWindow(call, spatialPart(x.integers.shape()), kernel);
  return integerConv(x, weights, window, call.integer("group", 1));
}

Outputs convInteger(Call &call) { return channelsFirst(convolutionSums(call, {0, 2}, {1, 3})); }

Outputs qLinearConv(Call &call) {
  Value sums = convolutionSums(call, {0, 2}, {3, 5});
  int64_t channels = extent(sums, -1);
  if (Value bias = call.optionalInput(8)) {
    requireShape("B", bias, {channels});
    sums = sums + bias;
  }
  Value xScale = perTensor(call.input(1));
  return channelsFirst(requantize(call, sums, xScale * perChannel(call.input(4), channels), 6));
}

} // namespace

Value zeroPointOr0(Call &call, size_t index, ElemKind kind) {
  Value given = call.optionalInput(index);
  require(!given || given.kind() == kind, "the zero point must be {}", kind);
  return given ? given : call.b.scalar(kind, 0);
}

Value perTensor(Value parameter) {
  require(parameter.type().size() == 1, "needs one scale or zero point, not {}", parameter.type());
  return parameter.rank() == 0 ? parameter : reshape(parameter, {});
}

Value perRow(Value parameter, Value matrix) { return perMatrixLine(parameter, matrix, -2, -1); }
Value perColumn(Value parameter, Value matrix) { return perMatrixLine(parameter, matrix, -1, -2); }

Value requantize(Call &call, Value sums, Value sumScale, size_t scaleInput) {
  Value zeroPoint = perTensor(call.input(scaleInput + 1));
  require(isInteger(zeroPoint.kind()), "the zero point must be an integer");
  Value factor = sumScale / widened(perTensor(call.input(scaleInput)));
  Value steps = round(cast(sums, F32) * factor);
  return cast(steps + cast(zeroPoint, F32), zeroPoint.kind());
}

void addQuantized(OperatorTable &table) {
  table["ConvInteger"] = convInteger;
  table["DequantizeLinear"] = table["com.microsoft.DequantizeLinear"] = dequantizeLinear;
  table["DynamicQuantizeLinear"] = dynamicQuantizeLinear;
  table["MatMulInteger"] = matMulInteger;
  table["QLinearConv"] = qLinearConv;
  table["QLinearMatMul"] = qLinearMatMul;
  table["QuantizeLinear"] = table["com.microsoft.QuantizeLinear"] = quantizeLinear;
  addOnnxRuntimeQuantized(table);
}

} // namespace ingot::onnx
