#include "Lowering/Widenings.h"

#include "IR/Rewrite.h"
#include "Ops/Elementwise.h"

namespace ingot {
namespace {

bool widens(const Node &node) {
  return hasOpcode(node, Opcode::Cast) && isHalf(node.operands[0].kind()) &&
         node.result().kind() == ElemKind::F32;
}

} // namespace

Function repeatWidenings(Function function) {
  auto widenAgain = [](Rewriter &r, const Node &node) -> Replacement {
    Values operands = r.map(node.operands);
    for (size_t index = 0; index < operands.size(); ++index) {
      Value wide = node.operands[index];
      const Node &cast = wide.node();
      if (widens(cast) && !r.hasOneUse(wide) && wide.type().size() > 1)
        operands[index] = r.copy(cast, r.map(cast.operands))[0];
    }
    return r.copy(node, operands);
  };
  return rewriteIfAny(&widens, std::move(function), widenAgain);
}

} // namespace ingot
