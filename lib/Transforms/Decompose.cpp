#include "IR/Rewrite.h"
#include "Ops/Operator.h"
#include "Transforms/Simplify.h"

namespace ingot {

Function decompose(const Function &function, FunctionRef<bool(const Node &)> isSelected) {
  return rewrite(function, [&](Rewriter &r, const Node &node) -> Replacement {
    const auto *composite = node.as<Composite>();
    if (!composite || !isSelected(node))
      return keep;
    Builder b(r.graph());
    return composite->decompose(b, r.map(node.operands));
  });
}

Function decompose(const Function &function) {
  auto hasComposite = [](const Function &candidate) {
    for (const Node &node : candidate.graph().nodes())
      if (node.as<Composite>())
        return true;
    return false;
  };
  Function result = function;
  while (hasComposite(result)) // A composite may be made of others.
    result = decompose(result, [](const Node &) { return true; });
  return result;
}

} // namespace ingot
