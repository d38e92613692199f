#include "Ops/Axes.h"

#include "Ops/Complex.h"
#include "Ops/Conv.h"
#include "Ops/ConvGradients.h"
#include "Ops/Fft.h"
#include "Ops/Lookup.h"
#include "Ops/MatMul.h"
#include "Ops/Movement.h"
#include "Ops/Ordered.h"
#include "Ops/Pool.h"
#include "Ops/Reduce.h"

#include <numeric>

namespace ingot {
namespace {

using Dimensions = std::vector<Dimension>;
constexpr Dimension::Axis none;

/// Axes correspond from the last, unless they are broadcast.
Dimensions byPosition(const Node &node) {
  const Shape &shape = node.result().shape();
  Dimensions all;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Dimension dimension{{}, axis};
    for (Value operand : node.operands) {
      size_t missing = shape.size() - operand.rank();
      bool corresponds = axis >= missing && operand.shape()[axis - missing] == shape[axis];
      dimension.operands.push_back(corresponds ? axis - missing : none);
    }
    all.push_back(dimension);
  }
  return all;
}

Dimensions byPositionExcept(const Node &node, size_t wholeAxis) {
  Dimensions all = byPosition(node);
  all.erase(all.begin() + wholeAxis);
  return all;
}

Dimensions leadingAxes(size_t count) {
  Dimensions all;
  for (size_t axis = 0; axis < count; ++axis)
    all.push_back({{axis}, axis});
  return all;
}

Dimensions ofFft(const Node &node, const Fft &fft) {
  if (!fft.operandCuts.empty() || !fft.resultCuts.empty())
    return {};
  Dimensions all = byPositionExcept(node, fft.axis);
  all.pop_back();
  return all;
}

Dimensions ofMovement(const Node &node, const Movement &movement) {
  const Shape &from = node.operands[0].shape();
  Dimensions all;
  for (size_t axis = 0; Movement::Source source : movement.sources(from)) {
    if (source.offset == 0 && source.step == 1 && from[axis] == node.result().shape()[source.axis])
      all.push_back({{axis}, source.axis});
    ++axis;
  }
  return all;
}

Dimensions ofReduce(const Reduce &reduce, size_t rank) {
  Dimensions all;
  for (size_t kept = 0; bool isReduced : reduce.reducedAxes(rank)) {
    all.push_back({{all.size()}, isReduced ? none : kept, reduce.combiner});
    kept += !isReduced || reduce.keepAxes ? 1 : 0;
  }
  return all;
}

Dimensions ofMatMul(size_t leftRank, size_t rightRank) {
  size_t last = leftRank - 1;
  Dimensions all;
  for (size_t axis = 0; axis + 1 < last; ++axis)
    all.push_back({{axis, rightRank > 2 ? axis : none}, axis});
  all.push_back({{last - 1, none}, last - 1});
  all.push_back({{none, rightRank - 1}, last});
  all.push_back({{last, rightRank - 2}, none});
  return all;
}

} // namespace

std::vector<Dimension> dimensionsOf(const Node &node) {
  if (node.operands.empty())
    return {};
  size_t rank = node.operands[0].rank();
  size_t last = rank - 1;
  if (node.as<Elementwise>() || node.as<Broadcast>() || node.as<BitCast>())
    return byPosition(node);
  if (node.as<Scan>() || node.as<ArgSort>())
    return byPositionExcept(node, 1);
  if (node.as<Reinterpret>())
    return leadingAxes(std::min(rank, node.result().rank()));
  if (const auto *fft = node.as<Fft>())
    return ofFft(node, *fft);
  if (const auto *concat = node.as<Concat>())
    return byPositionExcept(node, resolveAxis(concat->axis, rank));
  if (const auto *movement = node.as<Movement>())
    return ofMovement(node, *movement);
  if (const auto *reduce = node.as<Reduce>())
    return ofReduce(*reduce, rank);
  if (node.as<MatMul>())
    return ofMatMul(rank, node.operands[1].rank());
  if (node.as<Pool>())
    return {{{0}, 0}, {{last}, last}};
  if (node.as<Gather>())
    return {{{0, none}, 0}, {{none, 0}, 1}, {{2, none}, 2}};
  if (const auto *scatter = node.as<Scatter>()) {
    if (scatter->combiner != Opcode::Add)
      return {{{1, none, 1}, 1}};
    return {{{1, none, 1}, 1}, {{none, 0, 0}, none}};
  }
  if (const auto *conv = node.as<Conv>()) {
    if (conv->groups > 1)
      return {{{0, none}, 0}};
    return {{{0, none}, 0}, {{none, 0}, last}, {{last, last}, none}};
  }
  if (const auto *gradient = node.as<ConvWeightsGradient>()) {
    if (gradient->groups > 1)
      return {{{0, 0}, none}};
    return {{{0, 0}, none}, {{none, last}, 0}, {{last, none}, last}};
  }
  return {};
}

std::vector<std::vector<size_t>> linearOperandsOf(const Node &node) {
  using enum Opcode;
  std::vector<size_t> all(node.operands.size());
  std::iota(all.begin(), all.end(), 0);
  auto combinesBySum = [](const auto *op) { return op && op->combiner == Add; };
  const auto *movement = node.as<Movement>();
  if (hasOpcode(node, Add) || hasOpcode(node, Sub) || hasOpcode(node, Neg) || node.as<Concat>() ||
      node.as<Reshape>() || (movement && movement->fillValue() == 0) || node.as<SumPool>() ||
      node.as<Fft>() || combinesBySum(node.as<Reduce>()) || combinesBySum(node.as<Scan>()))
    return {all};
  if (hasOpcode(node, Select))
    return {{1, 2}};
  if (combinesBySum(node.as<Scatter>()))
    return {{0, 2}};
  if (node.as<Gather>())
    return {{0}};
  // Integers wrap when they widen, and round when they are divided.
  if (!isFloat(node.result().kind()))
    return {};
  if (hasOpcode(node, Mul) || node.as<MatMul>() || node.as<Conv>() ||
      node.as<ConvWeightsGradient>())
    return {{0}, {1}};
  bool widens = hasOpcode(node, Cast) && isFloat(node.operands[0].kind()) &&
                byteSize(node.result().kind()) > byteSize(node.operands[0].kind());
  if (widens || hasOpcode(node, Div))
    return {{0}};
  return {};
}

std::shared_ptr<const Op> operatorForPart(const Node &node, const Shape &shape) {
  if (node.as<Reshape>())
    return std::make_shared<Reshape>(shape);
  if (node.as<Broadcast>())
    return std::make_shared<Broadcast>(shape);
  if (const auto *slice = node.as<Slice>()) {
    auto part = std::make_shared<Slice>(*slice);
    part->shape = shape;
    return part;
  }
  return node.op;
}

} // namespace ingot
