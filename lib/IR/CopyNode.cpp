#include "IR/CopyNode.h"

namespace ingot {

void copyNode(const Node &node, std::shared_ptr<const Op> op, Graph &graph,
              PerValue<Value> &copies) {
  Values operands;
  for (Value operand : node.operands)
    operands.push_back(copies[operand]);
  const Node &copy = graph.append(std::move(op), std::move(operands));
  graph.setLayer(copy, node.layer);
  for (Value old : node.allResults()) {
    copies[old] = copy.result(old.result());
    if (!old.name().empty())
      graph.setName(copies[old], old.name());
  }
}

} // namespace ingot
