#include "IR/Rewrite.h"
#include "Ops/Conv.h"
#include "Ops/Elementwise.h"
#include "Transforms/Simplify.h"

namespace ingot {
namespace {

/// conv(x, weights) + bias, in the new graph. The weights and the bias, which may be unset, are
/// made of constants.
struct AffineConv {
  const Node *conv = nullptr;
  Value x;
  Value weights;
  Value bias;
};

/// Whether `value` is a constant that varies along no axis of `result` but the last.
bool isPerChannel(Value value, Value result) {
  int64_t size = value.type().size();
  return constantOf(value) && value.rank() <= result.rank() &&
         (size == 1 || (size == result.shape().back() && size == value.shape().back()));
}

AffineConv absorb(Builder &b, AffineConv affine, Opcode opcode, Value constant) {
  if (opcode == Opcode::Add) {
    affine.bias = affine.bias ? affine.bias + constant : constant;
    return affine;
  }
  Shape alongOutputs(affine.weights.rank(), 1);
  alongOutputs[0] = constant.type().size();
  affine.weights = affine.weights * b.reshape(constant, alongOutputs);
  if (affine.bias)
    affine.bias = affine.bias * constant;
  return affine;
}

} // namespace

Function foldChannelScales(Function function) {
  PerValue<AffineConv> affine(function.graph());
  auto fold = [&](Rewriter &r, const Node &node) -> Replacement {
    Value result = node.result();
    if (node.as<Conv>() && isFloat(result.kind()) && constantOf(node.operands[1]))
      affine[result] = {&node, r.map(node.operands[0]), r.map(node.operands[1]), {}};
    if (!hasOpcode(node, Opcode::Add) && !hasOpcode(node, Opcode::Mul))
      return keep;

    size_t constantSide = constantOf(node.operands[0]) ? 0 : 1;
    Value constant = node.operands[constantSide];
    Value source = node.operands[1 - constantSide];
    // With a second user, the convolution would have to run twice.
    if (!affine[source].conv || !r.hasOneUse(source) || !isPerChannel(constant, source))
      return keep;
    Builder b(r.graph());
    const AffineConv &folded = affine[result] =
        absorb(b, affine[source], node.as<Elementwise>()->opcode, r.map(constant));
    Value sums = r.copy(*folded.conv, {folded.x, folded.weights})[0];
    r.graph().setLayer(sums.node(), folded.conv->layer);
    return folded.bias ? sums + folded.bias : sums;
  };
  return rewriteIfAny(isA<Conv>, std::move(function), fold);
}

} // namespace ingot
