#include "Transforms/Simplify.h"

#include "Ops/BatchNorm.h"
#include "Ops/Complex.h"
#include "Ops/Dropout.h"
#include "Ops/Movement.h"

#include <map>

namespace ingot {

Function simplify(Function function) {
  function = decompose(function,
                       [](const Node &node) { return node.as<BatchNorm>() || node.as<Dropout>(); });
  function = foldConstants(std::move(function));
  function = cancelTransposes(function);
  function = foldConstants(std::move(function));
  function = eliminateCommonSubexpressions(function);
  function = foldChannelScales(function);
  return foldConstants(std::move(function));
}

// Profiles keep these names, so the scheme must not change. Counting by layer keeps one layer's
// length, once it is unrolled, from shifting the names in another.
void nameValues(Function &function) {
  Graph &graph = function.graph();
  std::map<std::string, int> seen;
  for (const Node &node : graph.nodes()) {
    if (node.as<Constant>() || node.as<Transpose>() || node.as<Reshape>() || node.as<Dropout>() ||
        node.as<Reinterpret>())
      continue;
    for (Value result : node.allResults()) {
      while (result.name().empty()) {
        std::string stem =
            fmt::format("{}{}{}", node.layer, node.layer.empty() ? "" : "/", node.op->kind());
        std::string name = fmt::format("{}#{}", stem, seen[stem]++);
        if (!graph.hasName(name))
          graph.setName(result, name);
      }
    }
    if (node.layer.empty())
      graph.setLayer(node, node.result().name());
  }
}

} // namespace ingot
