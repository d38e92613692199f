#include "Transforms/Simplify.h"

#include "Ops/BatchNorm.h"
#include "Ops/Movement.h"

#include <map>

namespace ingot {

Function simplify(Function function) {
  function = decompose(function, [](const Node &node) { return node.as<BatchNorm>() != nullptr; });
  function = foldConstants(std::move(function));
  function = cancelTransposes(function);
  function = foldConstants(std::move(function));
  function = eliminateCommonSubexpressions(function);
  function = foldChannelScales(function);
  return foldConstants(std::move(function));
}

// Profiles keep these names, so the scheme must not change.
void nameValues(Function &function) {
  Graph &graph = function.graph();
  std::map<std::string_view, int> seen;
  for (const Node &node : graph.nodes()) {
    if (node.as<Constant>() || node.as<Transpose>() || node.as<Reshape>())
      continue;
    for (Value result : node.allResults()) {
      while (result.name().empty()) {
        std::string name = fmt::format("{}#{}", node.op->kind(), seen[node.op->kind()]++);
        if (!graph.hasName(name))
          graph.setName(result, name);
      }
    }
    if (node.layer.empty())
      graph.setLayer(node, node.result().name());
  }
}

} // namespace ingot
