#include "IR/Rewrite.h"
#include "Tensor/Elements.h"
#include "Transforms/Simplify.h"

#include <unordered_map>

namespace ingot {
namespace {

/// Two nodes with the same key compute the same values.
std::string keyOf(const Node &node, const Values &operands) {
  constexpr int64_t mostBytesCompared = 64;
  if (const Tensor *tensor = constantOf(node.result()))
    return tensor->type().bytes() <= mostBytesCompared
               ? fmt::format("{}={}", tensor->type(), bytesOf(*tensor))
               : fmt::format("{}@{}", tensor->type(), fmt::ptr(tensor->data()));
  std::string key = fmt::format("{} {}", node.op->kind(), node.op->attributeText());
  for (Value operand : operands)
    key += fmt::format(" %{}.{}", operand.node().id, operand.result());
  return key;
}

} // namespace

Function eliminateCommonSubexpressions(const Function &function) {
  std::unordered_map<std::string, Values> computed;
  return rewrite(function, [&](Rewriter &r, const Node &node) -> Replacement {
    Values operands = r.map(node.operands);
    Values &results = computed[keyOf(node, operands)];
    if (results.empty())
      results = r.copy(node, operands);
    return results;
  });
}

} // namespace ingot
