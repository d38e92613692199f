#include "Lowering/Widenings.h"

#include "IR/Rewrite.h"
#include "Ops/Elementwise.h"

namespace ingot {

Function repeatWidenings(const Function &function) {
  return rewrite(function, [](Rewriter &r, const Node &node) -> Replacement {
    Values operands = r.map(node.operands);
    for (size_t index = 0; index < operands.size(); ++index) {
      Value wide = node.operands[index];
      const Node &cast = wide.node();
      if (hasOpcode(cast, Opcode::Cast) && isHalf(cast.operands[0].kind()) &&
          wide.kind() == ElemKind::F32 && !r.hasOneUse(wide) && wide.type().size() > 1)
        operands[index] = r.copy(cast, r.map(cast.operands))[0];
    }
    return r.copy(node, operands);
  });
}

} // namespace ingot
