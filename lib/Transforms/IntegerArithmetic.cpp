// What is left around the integer operators is ordinary f32 nodes. Those nodes are the
// requantization formula of docs/numerics.md, so every backend follows it bit for bit.
#include "IR/Rewrite.h"
#include "Ops/Conv.h"
#include "Ops/DotProduct.h"
#include "Ops/MatMul.h"
#include "Ops/Mean.h"
#include "Ops/Pool.h"
#include "Ops/Quantize.h"
#include "Tensor/Compare.h"
#include "Transforms/Precision.h"

namespace ingot {
namespace {

using enum ElemKind;

/// The operands of a Dequantize node whose f32 scale and zero point are constants.
struct Dequantized {
  Value integers, scale, zeroPoint;

  static std::optional<Dequantized> match(Value value, ElemKind kind) {
    if (!producer<Dequantize>(value) || value.kind() != F32 || operandOf(value).kind() != kind ||
        !constantOf(operandOf(value, 1)) || !constantOf(operandOf(value, 2)))
      return std::nullopt;
    return Dequantized{operandOf(value, 0), operandOf(value, 1), operandOf(value, 2)};
  }

  /// Only for an activation, which has one of each.
  double scaleValue() const { return constantOf(scale)->toValues()[0]; }
  double zeroPointValue() const { return constantOf(zeroPoint)->toValues()[0]; }
};

std::optional<Dequantized> matchActivation(Value value) {
  auto found = Dequantized::match(value, U8);
  if (found && found->scale.type().size() == 1 && found->zeroPoint.type().size() == 1 &&
      found->scaleValue() > 0)
    return found;
  return std::nullopt;
}

/// Symmetric weights whose scale varies along `channelAxis` at most.
std::optional<Dequantized> matchWeights(Value value, size_t channelAxis) {
  auto found = Dequantized::match(value, I8);
  if (!found || !isZero(found->zeroPoint))
    return std::nullopt;
  Index strides = broadcastStrides(found->scale.shape(), value.rank());
  strides[channelAxis] = 0;
  return strides == Index(value.rank()) ? found : std::nullopt;
}

/// A convolution or a matmul: (sum of x * w - zeroPoint * sum of w) * (xScale * wScale).
Replacement integerProduct(Builder &b, const Node &node, const Dequantized &x, Value weights) {
  const auto *conv = node.as<Conv>();
  size_t channelAxis = conv ? 0 : 1;
  auto w = matchWeights(weights, channelAxis);
  int64_t channels = weights.shape()[channelAxis];
  if (!w || (!conv && weights.rank() != 2) || weights.type().size() > channels * deepestIntegerSum)
    return keep;

  auto zeroPoint = static_cast<int64_t>(x.zeroPointValue());
  Value sums =
      conv ? b.graph().apply(Conv(conv->window, conv->groups, zeroPoint), {x.integers, w->integers})
           : b.matmul(x.integers, w->integers);
  if (zeroPoint != 0) {
    Shape otherAxes(weights.rank());
    std::iota(otherAxes.begin(), otherAxes.end(), 0);
    std::erase(otherAxes, channelAxis);
    Value weightSums = b.reduceSum(b.cast(w->integers, I32), otherAxes);
    sums = sums - weightSums * b.scalar(I32, x.zeroPointValue());
  }
  Value weightScales = b.reshape(w->scale, {w->scale.type().size()});
  Value scales = weightScales * b.scalar(F32, x.scaleValue());
  return b.cast(sums, F32) * scales;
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

} // namespace

Function useIntegerArithmetic(const Function &function) {
  return rewrite(function, [](Rewriter &r, const Node &node) -> Replacement {
    Values operands = r.map(node.operands);
    auto x = operands.empty() ? std::nullopt : matchActivation(operands[0]);
    if (!x)
      return keep;
    Builder b(r.graph());
    if (node.as<Conv>() || node.as<MatMul>())
      return integerProduct(b, node, *x, operands[1]);
    if (const auto *mean = node.as<Mean>())
      return integerMean(b, *mean, *x);
    if (node.as<MaxPool>())
      return b.dequantize(r.copy(node, {x->integers})[0], x->scale, x->zeroPoint);
    if (node.as<Quantize>() && isSameConstant(operands[1], x->scale) &&
        isSameConstant(operands[2], x->zeroPoint))
      return x->integers;
    return keep;
  });
}

} // namespace ingot
