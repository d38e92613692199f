#include "Ops/Operator.h"

namespace ingot {

Types Composite::infer(const Types &operands) const {
  Graph trial;
  Builder b(trial);
  Values inputs;
  for (const Type &type : operands)
    inputs.push_back(trial.apply(Input(type)));
  return typesOf(decompose(b, inputs));
}

int64_t countOperations(const Function &function) {
  int64_t total = 0;
  for (const Node &node : function.graph().nodes())
    total += node.op->countOperations(node);
  return total;
}

void requireFloat(const Type &type) {
  require(isFloat(type.kind()), "needs floating point, not {}", type.kind());
}

size_t resolveAxis(int64_t axis, size_t rank) {
  auto count = static_cast<int64_t>(rank);
  require(axis >= -count && axis < count, "there is no axis {} at rank {}", axis, rank);
  return axis < 0 ? axis + count : axis;
}

} // namespace ingot
