#pragma once

#include "IR/Graph.h"
#include "Support/FunctionRef.h"

namespace ingot {

class Rewriter;

/// What a rule puts in place of a node's results: values of the new graph, with the same types.
struct Replacement {
  Values values;

  Replacement() = default;
  Replacement(Value value) : values{value} {}
  Replacement(Values values) : values(std::move(values)) {}
};

/// The rule leaves the node as it is.
inline const Replacement keep;

using Rule = FunctionRef<Replacement(Rewriter &, const Node &)>;

/// Builds a new graph from an old one, node by node. The old graph never changes, so a rule cannot
/// harm another user of a value: what is still needed stays. Replacements inherit the node's layer
/// and names.
class Rewriter {
public:
  Rewriter(const Graph &from, Graph &to)
      : from_(from), to_(to), uses_(countUses(from)), map_(from) {}

  void run(Rule rule);

  /// The graph being built.
  Graph &graph() { return to_; }
  /// What has become of a value of the old graph.
  Value map(Value old) const { return map_[old]; }
  Values map(const Values &old) const;
  bool hasOneUse(Value old) const { return uses_[old] == 1; }

  /// Appends the operator of `old` with other operands.
  Values copy(const Node &old, Values operands);
  /// Gives `value` the name of `old`, unless it has one or the name has gone to another value.
  Value inheritName(Value old, Value value);

private:
  const Graph &from_;
  Graph &to_;
  PerValue<int> uses_;
  PerValue<Value> map_;
};

/// Applies `rule` to every node but the inputs, and removes the nodes that this leaves dead.
Function rewrite(const Function &function, Rule rule);

using NodeTest = FunctionRef<bool(const Node &)>;

template <typename... Kinds>
constexpr auto isA = [](const Node &node) { return (node.as<Kinds>() || ...); };

bool hasAny(const Function &function, NodeTest test);

/// `rewrite`, for a rule that changes nothing unless some node passes `test`. Most passes have no
/// work in most graphs, and a copy would be their whole cost.
Function rewriteIfAny(NodeTest test, Function &&function, Rule rule);

/// The same, for a rule that sees only the nodes that pass.
Function rewriteEach(NodeTest test, Function &&function, Rule rule);

} // namespace ingot
