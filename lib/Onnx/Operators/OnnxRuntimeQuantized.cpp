// The operators of the domain com.microsoft that ONNX Runtime's quantizer writes in its QOperator
// format. A quantized operand is three inputs: integers, scale and zero point.
#include "Onnx/Operators/Quantized.h"
#include "Onnx/Operators/RequireShape.h"
#include "Onnx/Operators/Windows.h"
#include "Ops/Window.h"
#include "Support/FunctionRef.h"

namespace ingot::onnx {
namespace {

/// The operand that starts at input `first`.
Value dequantized(Call &call, size_t first) {
  Value x = call.input(first);
  Value scale = perTensor(call.input(first + 1));
  return call.b.dequantize(x, scale, perTensor(zeroPointOr0(call, first + 2, x.kind())));
}

/// With the scale in input `scaleInput` and the zero point after it, in the kind of `likeInput`.
Value quantized(Call &call, Value y, size_t scaleInput, size_t likeInput = 0) {
  Value scale = perTensor(call.input(scaleInput));
  Value zeroPoint = zeroPointOr0(call, scaleInput + 1, call.input(likeInput).kind());
  return call.b.quantize(y, scale, perTensor(zeroPoint));
}

template <Opcode opcode>
Outputs binary(Call &call) {
  return quantized(call, apply(opcode, {dequantized(call, 0), dequantized(call, 3)}), 6);
}

Outputs qLinearSigmoid(Call &call) { return quantized(call, sigmoid(dequantized(call, 0)), 3); }

Outputs qLinearLeakyRelu(Call &call) {
  Value x = dequantized(call, 0);
  Value leaked = x * call.real("alpha", 0.01);
  return quantized(call, select(less(x, 0), leaked, x), 3);
}

Outputs qLinearSoftmax(Call &call) {
  Value x = dequantized(call, 0);
  size_t axis = resolveAxis(call.integer("axis", -1), x.rank());
  Shape shape = x.shape();
  if (call.integer("opset") < 13) { // Softmax used to take in all the later axes too.
    shape[axis] = Type(x.kind(), {shape.begin() + axis, shape.end()}).size();
    shape.resize(axis + 1);
  }
  return quantized(call, reshape(call.b.softmax(reshape(x, shape), axis), x.shape()), 3);
}

/// `average` takes and gives real numbers with their channels last.
Value pooled(Call &call, FunctionRef<Value(Value)> average) {
  Value x = dequantized(call, 0);
  require(x.rank() >= 3, "needs a batch, channels and spatial axes, not {}", x.type());
  bool isChannelsLast = call.flag("channels_last");
  Value y = quantized(call, average(isChannelsLast ? x : channelsLast(x)), 3);
  return isChannelsLast ? y : channelsFirst(y);
}

Outputs qLinearGlobalAveragePool(Call &call) {
  return pooled(call, [&](Value x) { return call.b.mean(x, axisRange(1, x.rank() - 1), true); });
}

Outputs qLinearAveragePool(Call &call) {
  if (call.flag("ceil_mode"))
    unsupported("ceil_mode");
  return pooled(call, [&](Value x) {
    Shape kernel = call.integers("kernel_shape");
    Window window = readWindow(call, spatialPart(x.shape()), kernel);
    Value sums = sumPool(x, kernel, window);
    if (call.flag("count_include_pad"))
      return sums / Type(x.kind(), kernel).size();
    Shape oneChannel = x.shape();
    oneChannel.front() = oneChannel.back() = 1;
    return sums / sumPool(filled(call.b, x.type().withShape(oneChannel), 1), kernel, window);
  });
}

Outputs qLinearConcat(Call &call) {
  Values parts;
  for (size_t first = 2; first < call.inputCount(); first += 3)
    parts.push_back(quantized(call, dequantized(call, first), 0, first));
  require(!parts.empty(), "has nothing to join");
  return concat(parts, call.integer("axis"));
}

Outputs qLinearWhere(Call &call) {
  Value ifTrue = dequantized(call, 1);
  Value ifFalse = dequantized(call, 4);
  return quantized(call, select(call.input(0), ifTrue, ifFalse), 7, 1);
}

Outputs qGemm(Call &call) {
  auto matrixAt = [&](size_t index, const std::string &transposeAttribute) {
    Value x = call.input(index);
    require(x.rank() == 2, "needs a matrix, not {}", x.type());
    return call.flag(transposeAttribute) ? transpose(x, {1, 0}) : x;
  };
  Value a = matrixAt(0, "transA");
  Value b = matrixAt(3, "transB");
  Value aZeroPoint = perTensor(zeroPointOr0(call, 2, a.kind()));
  Value bZeroPoint = perColumn(zeroPointOr0(call, 5, b.kind()), b);
  Value sums = integerMatMul({a, aZeroPoint}, {b, bZeroPoint});
  if (Value bias = call.optionalInput(6)) {
    requireBroadcastsTo("C", bias, sums.shape());
    sums = sums + bias;
  }
  Value scale = perTensor(call.input(1)) * call.real("alpha", 1);
  scale = scale * perColumn(call.input(4), b);
  return call.optionalInput(7) ? requantize(call, sums, scale, 7)
                               : cast(sums, ElemKind::F32) * scale;
}

} // namespace

void addOnnxRuntimeQuantized(OperatorTable &table) {
  table["com.microsoft.QGemm"] = qGemm;
  table["com.microsoft.QLinearAdd"] = binary<Opcode::Add>;
  table["com.microsoft.QLinearAveragePool"] = qLinearAveragePool;
  table["com.microsoft.QLinearConcat"] = qLinearConcat;
  table["com.microsoft.QLinearGlobalAveragePool"] = qLinearGlobalAveragePool;
  table["com.microsoft.QLinearLeakyRelu"] = qLinearLeakyRelu;
  table["com.microsoft.QLinearMul"] = binary<Opcode::Mul>;
  table["com.microsoft.QLinearSigmoid"] = qLinearSigmoid;
  table["com.microsoft.QLinearSoftmax"] = qLinearSoftmax;
  table["com.microsoft.QLinearWhere"] = qLinearWhere;
}

} // namespace ingot::onnx
