#include "IR/Rewrite.h"

#include <glog/logging.h>

#include <algorithm>

namespace ingot {

Values Rewriter::map(const Values &old) const {
  Values mapped;
  for (Value value : old)
    mapped.push_back(map(value));
  return mapped;
}

Values Rewriter::copy(const Node &old, Values operands) {
  return to_.append(old.op, std::move(operands)).allResults();
}

Value Rewriter::inheritName(Value old, Value value) {
  if (!old.name().empty() && value.name().empty() && !to_.hasName(old.name()))
    to_.setName(value, old.name());
  return value;
}

void Rewriter::run(Rule rule) {
  for (const Node &node : from_.nodes()) {
    if (const auto *input = node.as<Input>()) {
      map_[node.result()] = to_.addInput(node.result().name(), input->type);
      continue;
    }
    size_t firstNew = to_.size();
    Values results;
    try {
      results = rule(*this, node).values;
    } catch (const Error &error) { // Not `withContext`: describing each node takes long.
      fail(error.code(), "{}: {}", node.describe(), error.what());
    }
    if (results.empty())
      results = copy(node, map(node.operands));
    CHECK(std::ranges::equal(results, node.results, {}, &Value::type, &Node::Result::type))
        << "a rule changed " << node.layer;
    for (size_t id = firstNew; id < to_.size(); ++id)
      if (to_.node(id).layer.empty())
        to_.setLayer(to_.node(id), node.layer);
    for (Value old : node.allResults())
      map_[old] = inheritName(old, results[old.result()]);
  }
  for (const NamedValue &output : from_.outputs())
    to_.addOutput(output.name, map(output.value));
}

Function rewrite(const Function &function, Rule rule) {
  Function result(function.name());
  result.graph().reserveLike(function.graph());
  Rewriter(function.graph(), result.graph()).run(rule);
  result.graph().removeDeadNodes();
  return result;
}

bool hasAny(const Function &function, NodeTest test) {
  for (const Node &node : function.graph().nodes())
    if (test(node))
      return true;
  return false;
}

Function rewriteIfAny(NodeTest test, Function &&function, Rule rule) {
  if (hasAny(function, test))
    return rewrite(function, rule);
  function.graph().removeDeadNodes();
  return std::move(function);
}

Function rewriteEach(NodeTest test, Function &&function, Rule rule) {
  return rewriteIfAny(test, std::move(function), [&](Rewriter &r, const Node &node) {
    return test(node) ? rule(r, node) : keep;
  });
}

} // namespace ingot
