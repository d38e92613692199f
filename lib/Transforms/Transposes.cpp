#include "IR/Rewrite.h"
#include "Ops/Elementwise.h"
#include "Ops/Movement.h"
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

/// The transpose that all operands but the constants went through, if there is one.
const Transpose *sharedTranspose(const Values &operands, size_t rank) {
  const Transpose *shared = nullptr;
  for (Value operand : operands) {
    if (constantOf(operand))
      continue;
    const auto *transpose = producer<Transpose>(operand);
    if (!transpose || operand.rank() != rank ||
        (shared && shared->permutation != transpose->permutation))
      return nullptr;
    shared = transpose;
  }
  return shared;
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
    if (!constantOf(operand)) {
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

Function cancelTransposes(const Function &function) {
  return rewrite(function, [](Rewriter &r, const Node &node) -> Replacement {
    Builder b(r.graph());
    if (const auto *transpose = node.as<Transpose>())
      return mergedTranspose(b, r.map(node.operands[0]), transpose->permutation);
    if (const auto *reshape = node.as<Reshape>()) {
      Value x = r.map(node.operands[0]);
      return b.reshape(producer<Reshape>(x) ? operandOf(x) : x, reshape->shape);
    }
    return node.as<Elementwise>() ? sinkTranspose(r, node) : keep;
  });
}

} // namespace ingot
