#include "IR/Rewrite.h"
#include "Ops/BatchNorm.h"
#include "Ops/Dropout.h"
#include "Ops/Elementwise.h"
#include "Ops/Lookup.h"
#include "Ops/Mean.h"
#include "Ops/Movement.h"
#include "Ops/Quantize.h"
#include "Transforms/Simplify.h"

#include <algorithm>

namespace ingot {
namespace {

Value mergedTranspose(Builder &b, Value x, Shape permutation) {
  if (const auto *inner = producer<Transpose>(x)) {
    for (int64_t &axis : permutation)
      axis = inner->permutation[axis];
    x = operandOf(x);
  }
  return std::ranges::is_sorted(permutation) ? x : b.transpose(x, permutation);
}

/// Before constants are folded, a bias is often a reshaped one.
bool isConstant(Value x) { return constantOf(producer<Reshape>(x) ? operandOf(x) : x); }

/// The transpose that all operands but the constants went through, if there is one.
const Transpose *sharedTranspose(const Values &operands, size_t rank) {
  const Transpose *shared = nullptr;
  for (Value operand : operands) {
    if (isConstant(operand))
      continue;
    const auto *transpose = producer<Transpose>(operand);
    if (!transpose || operand.rank() != rank ||
        (shared && shared->permutation != transpose->permutation))
      return nullptr;
    shared = transpose;
  }
  return shared;
}

/// Concatenating transposes is transposing a concatenation.
Replacement sinkThroughConcat(Rewriter &r, const Node &node, const Concat &concat) {
  Values parts = r.map(node.operands);
  const Transpose *transpose = sharedTranspose(parts, node.result().rank());
  if (!transpose || std::ranges::any_of(parts, isConstant))
    return keep;
  for (Value &part : parts)
    part = operandOf(part);
  int64_t axis = transpose->permutation[resolveAxis(concat.axis, node.result().rank())];
  Value inner = r.inheritName(node.result(), r.graph().apply(Concat(axis, concat.parts), parts));
  return Builder(r.graph()).transpose(inner, transpose->permutation);
}

Replacement sinkThroughMean(Rewriter &r, const Node &node, Mean mean) {
  Value x = r.map(node.operands[0]);
  const auto *transpose = producer<Transpose>(x);
  if (!transpose || !mean.keepAxes)
    return keep;
  for (int64_t &axis : mean.axes)
    axis = transpose->permutation[resolveAxis(axis, x.rank())];
  Value inner = r.inheritName(node.result(), r.graph().apply(mean, {operandOf(x)}));
  return Builder(r.graph()).transpose(inner, transpose->permutation);
}

Replacement sinkThroughBatchNorm(Rewriter &r, const Node &node, BatchNorm batchNorm) {
  Values operands = r.map(node.operands);
  const auto *transpose = producer<Transpose>(operands[0]);
  if (!transpose)
    return keep;
  batchNorm.axis = transpose->permutation[resolveAxis(batchNorm.axis, operands[0].rank())];
  operands[0] = operandOf(operands[0]);
  Value inner = r.inheritName(node.result(), r.graph().apply(batchNorm, operands));
  return Builder(r.graph()).transpose(inner, transpose->permutation);
}

/// f(transpose(x), c) becomes transpose(f(x, c')).
Replacement sinkTranspose(Rewriter &r, const Node &node) {
  Values operands = r.map(node.operands);
  size_t rank = node.result().rank();
  const Transpose *transpose = sharedTranspose(operands, rank);
  if (!transpose)
    return keep;
  Builder b(r.graph());
  for (Value &operand : operands) {
    if (!isConstant(operand)) {
      operand = operandOf(operand);
    } else if (operand.type().size() != 1) {
      Shape shape = operand.shape();
      shape.insert(shape.begin(), rank - shape.size(), 1);
      operand = b.transpose(b.reshape(operand, shape), transpose->inverse());
    }
  }
  // The name stays with the inner value, because the transpose may cancel later.
  Value inner = r.inheritName(node.result(), r.copy(node, operands)[0]);
  return b.transpose(inner, transpose->permutation);
}

} // namespace

Function cancelTransposes(Function function) {
  auto sink = [](Rewriter &r, const Node &node) -> Replacement {
    Builder b(r.graph());
    if (const auto *transpose = node.as<Transpose>())
      return mergedTranspose(b, r.map(node.operands[0]), transpose->permutation);
    if (const auto *reshape = node.as<Reshape>()) {
      Value x = r.map(node.operands[0]);
      return b.reshape(keepsOrder(x.node()) ? operandOf(x) : x, reshape->shape);
    }
    if (const auto *concat = node.as<Concat>())
      return sinkThroughConcat(r, node, *concat);
    if (const auto *mean = node.as<Mean>())
      return sinkThroughMean(r, node, *mean);
    if (const auto *batchNorm = node.as<BatchNorm>())
      return sinkThroughBatchNorm(r, node, *batchNorm);
    bool isByElement = node.as<Elementwise>() || node.as<Dropout>() || node.as<Quantize>() ||
                       node.as<Dequantize>();
    return isByElement ? sinkTranspose(r, node) : keep;
  };
  return rewriteIfAny(isA<Transpose, Reshape>, std::move(function), sink);
}

} // namespace ingot
