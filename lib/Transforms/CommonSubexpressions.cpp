#include "IR/Rewrite.h"
#include "Tensor/Elements.h"
#include "Transforms/Simplify.h"

#include <boost/unordered/unordered_flat_map.hpp>

namespace ingot {
namespace {

/// Two nodes with the same key compute the same values.
std::string keyOf(const Node &node, std::span<const Node *const> firstEqual) {
  constexpr int64_t mostBytesCompared = 64;
  if (const Tensor *tensor = constantOf(node.result()))
    return tensor->type().bytes() <= mostBytesCompared
               ? fmt::format("{}={}", tensor->type(), bytesOf(*tensor))
               : fmt::format("{}@{}", tensor->type(), fmt::ptr(tensor->data()));
  std::string key = fmt::format("{} {}", node.op->kind(), node.op->attributeText());
  for (Value operand : node.operands)
    key += fmt::format(" %{}.{}", firstEqual[operand.node().id]->id, operand.result());
  return key;
}

} // namespace

Function eliminateCommonSubexpressions(Function function) {
  std::vector<const Node *> firstEqual;
  boost::unordered_flat_map<std::string, const Node *> byKey(function.graph().size());
  for (const Node &node : function.graph().nodes())
    firstEqual.push_back(
        node.as<Input>() ? &node : byKey.try_emplace(keyOf(node, firstEqual), &node).first->second);
  auto isRepeat = [&](const Node &node) { return firstEqual[node.id] != &node; };
  return rewriteEach(isRepeat, std::move(function), [&](Rewriter &r, const Node &node) {
    return r.map(firstEqual[node.id]->allResults());
  });
}

} // namespace ingot
