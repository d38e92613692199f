#include "Ops/Collectives.h"
#include "Ops/Movement.h"
#include "Transforms/Simplify.h"

#include <algorithm>

namespace ingot {
namespace {

Tensor evaluate(const Node &node) {
  std::vector<Tensor> operands;
  for (Value operand : node.operands)
    operands.push_back(*constantOf(operand));
  if (keepsOrder(node))
    return operands[0].reshaped(node.result().shape());
  Tensor result(node.result().type());
  node.as<Primitive>()->evaluate(operands, {&result, 1});
  return result;
}

} // namespace

bool keepsOrder(const Node &node) {
  const auto *transpose = node.as<Transpose>();
  if (!transpose)
    return node.as<Reshape>() != nullptr;
  Shape longAxes = transpose->permutation;
  std::erase_if(longAxes, [&](int64_t axis) { return node.operands[0].shape()[axis] == 1; });
  return std::ranges::is_sorted(longAxes);
}

Function foldConstants(Function function) {
  Graph &graph = function.graph();
  graph.removeDeadNodes();
  PerValue<int> uses = countUses(graph);
  for (const Node &node : graph.nodes()) {
    if (!node.as<Primitive>() || node.as<Collective>() || node.results.size() != 1 ||
        !std::ranges::all_of(node.operands, constantOf))
      continue;
    Values operands = node.operands;
    graph.replaceWithConstant(node, withContext(node.describe(), [&] { return evaluate(node); }));
    for (Value operand : operands)
      if (--uses[operand] == 0)
        graph.release(operand.node());
  }
  graph.removeDeadNodes();
  return function;
}

} // namespace ingot
