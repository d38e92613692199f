#include "Transforms/Differentiate.h"

#include "IR/Rewrite.h"
#include "Ops/Arrays.h"
#include "Ops/Complex.h"
#include "Ops/Lookup.h"
#include "Ops/Quantize.h"
#include "Transforms/Complex.h"
#include "Transforms/GradientRules.h"
#include "Transforms/Simplify.h"

#include <algorithm>

namespace ingot {
namespace {

/// For each value, whether it lies on a path of floats from one of `inputs` towards `output`.
/// Throws if such a path leads through a node that has no gradient.
PerValue<bool> findActive(Value output, const std::set<std::string> &inputs) {
  const Graph &graph = *output.node().graph;
  PerValue<bool> matters = findAncestors(output);
  PerValue<bool> isActive(graph);
  for (const Node &node : graph.nodes()) {
    bool follows = node.as<Input>()
                       ? inputs.contains(node.result().name())
                       : std::ranges::any_of(node.operands, [&](Value x) { return isActive[x]; });
    for (Value result : node.allResults()) {
      if (!follows || !matters[result])
        continue;
      isActive[result] = (isFloat(result.kind()) || isComplex(result)) && result.type().size() > 0;
      // Quantize gives integers, but they stand for the floats.
      if (node.as<Quantize>() ||
          (isActive[result] && node.as<Primitive>() && !hasGradientRule(node)))
        fail(ErrorCode::Unsupported, "{} has no gradient", node.describe());
    }
  }
  return isActive;
}

class Differentiator {
public:
  Differentiator(const Graph &from, Graph &to, PerValue<bool> isActive, GradientUse use)
      : from_(from), to_(to), forward_(from, to), isActive_(std::move(isActive)), use_(use),
        states_(from) {}

  void goForward() {
    forward_.run([&](Rewriter &r, const Node &node) -> Replacement {
      if (!isActive_[node.result()])
        return keep;
      for (Value operand : node.operands) {
        ++states_[operand].usesLeft;
        if (node.as<Concat>() && r.hasOneUse(operand))
          states_[operand].concat = &node;
      }
      Value result = r.copy(node, r.map(node.operands))[0];
      states_[node.result()].kept = keepForGradient(result.node());
      return result;
    });
  }

  void goBack(Value output, double scale) {
    states_[output].gradient = Builder(to_).scalar(output.kind(), scale);
    finishIfInput(output);
    for (size_t id = from_.size(); id-- > 0;) {
      const Node &node = from_.node(id);
      if (!isActive_[node.result()])
        continue;
      if (states_[node.result()].gradient)
        inLayer(node, "gradient", [&] { handBack(node); });
      for (Value operand : node.operands)
        if (--states_[operand].usesLeft == 0)
          finishIfInput(operand);
    }
  }

private:
  struct State {
    /// In the new graph.
    Value gradient, kept;
    /// In the old graph, if that is the only user.
    const Node *concat = nullptr;
    int usesLeft = 0;
    bool mayBeUnused = false;
  };

  /// A part of a Concat is read from the whole, so that it is written there and kept only there.
  Value readResult(Value old) const {
    const Node *concat = states_[old].concat;
    if (!concat)
      return forward_.map(old);
    size_t index = std::ranges::find(concat->operands, old) - concat->operands.begin();
    return partOf(*concat, index, forward_.map(concat->result()));
  }

  void handBack(const Node &node) {
    const State &own = states_[node.result()];
    Value result = readResult(node.result());
    size_t active = std::ranges::count_if(node.operands, [&](Value x) { return isActive_[x]; });
    for (size_t index = 0; index < node.operands.size(); ++index) {
      Value operand = node.operands[index];
      if (!isActive_[operand])
        continue;
      State &state = states_[operand];
      state.mayBeUnused |= node.as<Elementwise>() && operand.shape() == node.result().shape() &&
                           (own.mayBeUnused || hasOpcode(node, Opcode::Select));
      if (Value share = operandGradient({forward_.map(node.result()).node(), index, result,
                                         own.gradient, own.kept, active, own.mayBeUnused}))
        state.gradient = state.gradient ? state.gradient + share : share;
    }
  }

  void finishIfInput(Value value) {
    if (Value gradient = states_[value].gradient;
        gradient && isActive_[value] && producer<Input>(value))
      inLayer(value.node(), "update",
              [&] { use_(forward_.map(value), broadcastTo(gradient, value.shape())); });
  }

  /// Names what `append` adds after the layer of `node`, for errors and timings.
  void inLayer(const Node &node, std::string_view suffix, FunctionRef<void()> append) {
    size_t firstNew = to_.size();
    withContext(node.describe(), append);
    std::string layer =
        fmt::format("{}/{}", node.layer.empty() ? node.op->kind() : node.layer, suffix);
    for (size_t id = firstNew; id < to_.size(); ++id)
      if (to_.node(id).layer.empty())
        to_.setLayer(to_.node(id), layer);
  }

  const Graph &from_;
  Graph &to_;
  Rewriter forward_;
  PerValue<bool> isActive_;
  GradientUse use_;
  PerValue<State> states_;
};

} // namespace

Function differentiate(const Function &function, const std::string &output,
                       const std::set<std::string> &inputs, GradientUse use, double scale) {
  findActive(scalarOutput(function, output), inputs); // While a Quantize can be recognized.
  Function primitives = decompose(splitComplex(function));
  Value scalar = scalarOutput(primitives, output);
  Function result(function.name());
  Differentiator pass(primitives.graph(), result.graph(), findActive(scalar, inputs), use);
  pass.goForward();
  pass.goBack(scalar, scale);
  result.graph().removeDeadNodes();
  return result;
}

Value scalarOutput(const Function &function, const std::string &name) {
  auto output = std::ranges::find(function.outputs(), name, &NamedValue::name);
  if (output == function.outputs().end())
    fail(ErrorCode::InvalidGraph, "{} has no output {}", quote(function.name()), quote(name));
  if (output->value.rank() != 0 || !isFloat(output->value.kind()))
    fail(ErrorCode::InvalidGraph, "the output {} of {} must be a floating-point scalar, not {}",
         quote(name), quote(function.name()), output->value.type());
  return output->value;
}

PerValue<bool> findAncestors(Value result) {
  const Graph &graph = *result.node().graph;
  PerValue<bool> found(graph);
  found[result] = true;
  for (size_t id = result.node().id + 1; id-- > 0;)
    if (std::ranges::any_of(graph.node(id).allResults(), [&](Value x) { return found[x]; }))
      for (Value operand : graph.node(id).operands)
        found[operand] = true;
  return found;
}

} // namespace ingot
