// What is left around the integer operators is ordinary f32 nodes. Those nodes are the
// requantization formula of docs/numerics.md, so every backend follows it bit for bit.
#include "IR/Rewrite.h"
#include "Ops/Conv.h"
#include "Ops/DotProduct.h"
#include "Ops/Elementwise.h"
#include "Ops/IntegerProducts.h"
#include "Ops/MatMul.h"
#include "Ops/Mean.h"
#include "Ops/Movement.h"
#include "Ops/Pool.h"
#include "Ops/Quantize.h"
#include "Tensor/Compare.h"
#include "Transforms/Precision.h"

#include <algorithm>

namespace ingot {
namespace {

using enum ElemKind;

/// The operands of a Dequantize node of bytes whose f32 scale and zero point are constants.
struct Dequantized {
  Value integers, scale, zeroPoint;

  bool isPerTensor() const { return scale.type().size() == 1 && zeroPoint.type().size() == 1; }
  /// Only for an activation, which has one of each.
  double scaleValue() const { return constantOf(scale)->toValues()[0]; }
  double zeroPointValue() const { return constantOf(zeroPoint)->toValues()[0]; }
};

/// The operands that would give `value` if it were dequantized last. What moved its elements after
/// it was dequantized moves the integers instead.
std::optional<Dequantized> match(Value value) {
  if (value.kind() != F32)
    return std::nullopt;
  if (producer<Dequantize>(value)) {
    Dequantized found{operandOf(value, 0), operandOf(value, 1), operandOf(value, 2)};
    if (byteSize(found.integers.kind()) == 1 && constantOf(found.scale) &&
        constantOf(found.zeroPoint))
      return found;
  }
  const auto *transposition = producer<Transpose>(value);
  if (!transposition && !producer<Reshape>(value))
    return std::nullopt;
  auto found = match(operandOf(value));
  if (!found || (!transposition && !found->isPerTensor()))
    return std::nullopt;
  found->integers = value.node().graph->append(value.node().op, {found->integers}).result();
  for (Value *parameter : {&found->scale, &found->zeroPoint}) {
    Shape shape = parameter->shape();
    if (parameter->type().size() != 1) {
      shape.insert(shape.begin(), value.rank() - shape.size(), 1);
      *parameter = transpose(reshape(*parameter, shape), transposition->permutation);
    } else if (!shape.empty()) {
      *parameter = builderOf(value).constant(constantOf(*parameter)->reshaped({}));
    }
  }
  return found;
}

std::optional<Dequantized> matchActivation(Value value) {
  auto found = match(value);
  return found && found->isPerTensor() && found->scaleValue() > 0 ? found : std::nullopt;
}

/// Weights whose scale and zero point vary along `channelAxis` at most. Both become vectors.
std::optional<Dequantized> matchWeights(Value value, size_t channelAxis) {
  auto found = match(value);
  if (!found)
    return std::nullopt;
  for (Value *parameter : {&found->scale, &found->zeroPoint}) {
    Index strides = broadcastStrides(parameter->shape(), value.rank());
    strides[channelAxis] = 0;
    if (strides != Index(value.rank()))
      return std::nullopt;
    *parameter = reshape(*parameter, {parameter->type().size()});
  }
  return found;
}

/// A convolution or a matmul: (the exact integer sums) * (xScale * wScale).
Replacement integerProduct(const Node &node, const Dequantized &x, Value weights) {
  const auto *conv = node.as<Conv>();
  auto w = matchWeights(weights, conv ? 0 : weights.rank() - 1);
  int64_t depth = conv ? weights.type().size() / extent(weights, 0) : extent(weights, -2);
  if (!w || depth > deepestIntegerSum)
    return keep;
  OffsetIntegers left{x.integers, x.zeroPoint}, right{w->integers, w->zeroPoint};
  Value sums =
      conv ? integerConv(left, right, conv->window, conv->groups) : integerMatMul(left, right);
  Value scales = w->scale * x.scaleValue();
  return cast(sums, F32) * scales;
}

Replacement integerMean(Builder &b, const Mean &mean, const Dequantized &x) {
  auto count = static_cast<double>(mean.count(x.integers.type()));
  ElemKind sumKind = count * 255 <= std::numeric_limits<int32_t>::max() ? I32 : I64;
  Value sums = b.reduceSum(b.cast(x.integers, sumKind), mean.axes, mean.keepAxes);
  if (x.zeroPointValue() != 0)
    sums = sums - b.scalar(sumKind, count * x.zeroPointValue());
  Value scale = b.scalar(F32, x.scaleValue() / count);
  return b.cast(sums, F32) * scale;
}

bool isSameConstant(Value a, Value b) {
  return constantOf(a) && constantOf(b) && identical(*constantOf(a), *constantOf(b));
}

bool isPositive(Value value) {
  const Tensor *tensor = constantOf(value);
  return tensor && std::ranges::all_of(tensor->toValues(), [](double x) { return x > 0; });
}

/// Quantizing what was dequantized with the same parameters gives the integers back.
Value quantizeOnce(Builder &b, Value real, Value scale, Value zeroPoint) {
  auto x = matchActivation(real);
  if (x && isSameConstant(scale, x->scale) && isSameConstant(zeroPoint, x->zeroPoint))
    return x->integers;
  // Saturation at zero does what a ReLU would.
  if (hasOpcode(real.node(), Opcode::Max) && isZero(operandOf(real, 1)) && zeroPoint.kind() == U8 &&
      isZero(zeroPoint) && isPositive(scale) && operandOf(real).shape() == real.shape())
    real = operandOf(real);
  return b.quantize(real, scale, zeroPoint);
}

/// The u8 zero point that stands for a constant i8 one. Unset for any other.
Value unsignedZeroPoint(Builder &b, Value zeroPoint) {
  if (!constantOf(zeroPoint) || zeroPoint.type() != Type(I8, {}))
    return {};
  return b.scalar(U8, constantOf(zeroPoint)->toValues()[0] + 128);
}

} // namespace

Function useIntegerArithmetic(Function function) {
  // Products read u8, so what is quantized to i8 gets a u8 twin, which Dequantize reads instead.
  PerValue<Value> twins(function.graph());
  auto useIntegers = [&](Rewriter &r, const Node &node) -> Replacement {
    Builder b(r.graph());
    Values operands = r.map(node.operands);
    if (node.as<Quantize>()) {
      if (Value zeroPoint = unsignedZeroPoint(b, operands[2]))
        twins[node.result()] = quantizeOnce(b, operands[0], operands[1], zeroPoint);
      return quantizeOnce(b, operands[0], operands[1], operands[2]);
    }
    if (node.as<Dequantize>() && twins[node.operands[0]])
      if (Value zeroPoint = unsignedZeroPoint(b, operands[2]))
        return b.dequantize(twins[node.operands[0]], operands[1], zeroPoint);

    auto x = operands.empty() ? std::nullopt : matchActivation(operands[0]);
    if (!x)
      return keep;
    if (node.as<Conv>() || node.as<MatMul>())
      return integerProduct(node, *x, operands[1]);
    if (const auto *mean = node.as<Mean>())
      return integerMean(b, *mean, *x);
    if (node.as<MaxPool>())
      return b.dequantize(r.copy(node, {x->integers})[0], x->scale, x->zeroPoint);
    return keep;
  };
  return rewriteIfAny(isA<Quantize, Dequantize>, std::move(function), useIntegers);
}

} // namespace ingot
