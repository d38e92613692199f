#include "IR/Rewrite.h"
#include "Ops/Operator.h"
#include "Transforms/Simplify.h"

namespace ingot {

Function decompose(Function function, FunctionRef<bool(const Node &)> isSelected) {
  auto isWork = [&](const Node &node) { return node.as<Composite>() && isSelected(node); };
  return rewriteEach(isWork, std::move(function), [](Rewriter &r, const Node &node) {
    Builder b(r.graph());
    return node.as<Composite>()->decompose(b, r.map(node.operands));
  });
}

Function decompose(Function function) {
  while (hasAny(function, isA<Composite>)) // A composite may be made of others.
    function = decompose(std::move(function), isA<Composite>);
  return function;
}

} // namespace ingot
