// Turns the nodes' strategies into steps, with moves wherever a value is not held as it is wanted.
#include "Transforms/ShardPlan.h"

#include "Ops/Movement.h"

#include <algorithm>

namespace ingot::sharding {
namespace {

/// A split of an axis that neither way of holding a value uses, or else the whole.
Holding detourFor(const Holdings &from, const Holdings &to, const Shape &shape, const Mesh &mesh,
                  size_t meshAxis) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    auto splitsIt = [&](const Holding &holding) {
      return holding.isSplit() && holding.axis == axis;
    };
    std::optional<Holding> split = splitByShares(shape, axis, mesh, meshAxis);
    if (split && std::ranges::none_of(from, splitsIt) && std::ranges::none_of(to, splitsIt))
      return *split;
  }
  return {};
}

/// The next change on the way from one way of holding a value to another.
std::pair<size_t, Holding> nextMove(const Holdings &from, const Holdings &to, const Shape &shape,
                                    const Mesh &mesh) {
  std::vector<size_t> differing;
  for (size_t meshAxis = 0; meshAxis < from.size(); ++meshAxis)
    if (from[meshAxis] != to[meshAxis])
      differing.push_back(meshAxis);
  for (size_t meshAxis : differing)
    if (from[meshAxis].isTerms())
      return {meshAxis, {}};
  // Splits go before gathers, so that the parts stay small.
  for (size_t meshAxis : differing) {
    const Holding &now = from[meshAxis];
    const Holding &next = to[meshAxis];
    bool changesBlocks = now.isSplit() && now.axis == next.axis && now.blocks != next.blocks;
    if (next.isSplit() && !changesBlocks && !collides(from, meshAxis, next))
      return {meshAxis, next};
  }
  for (size_t meshAxis : differing)
    if (from[meshAxis].isSplit() && !to[meshAxis].isSplit())
      return {meshAxis, {}};
  for (size_t meshAxis : differing) // Two splits want each other's axis.
    if (from[meshAxis].isSplit())
      return {meshAxis, detourFor(from, to, shape, mesh, meshAxis)};
  return {differing[0], Holding::terms()};
}

class Planner {
public:
  Planner(const Graph &graph, const Mesh &mesh, Layouts layouts)
      : mesh_(mesh), strategies_(chooseStrategies(graph, mesh, layouts)), needs_(graph.size()),
        made_(graph.size()) {
    for (const NamedValue &output : graph.outputs())
      addNeed(output.value, holdingsOf(output, mesh, layouts.ports));
    for (size_t id = graph.size(); id-- > 0;)
      meetNeeds(graph.node(id));
    for (const Node &node : graph.nodes()) {
      if (node.as<Input>())
        compute(node, strategies_[node.id]);
      for (const Need &need : needs_[node.id])
        compute(node, need.strategy);
    }
    for (const NamedValue &output : graph.outputs())
      plan.outputs.push_back(obtain(output.value, holdingsOf(output, mesh, layouts.ports)));
  }

  Plan plan;

private:
  /// A way in which users want a value, and the strategy that it comes from.
  struct Need {
    Holdings holdings;
    Strategy strategy;
  };

  void addNeed(Value value, const Holdings &holdings) {
    std::vector<Need> &needs = needs_[value.node().id];
    if (std::ranges::count(needs, holdings, &Need::holdings) == 0)
      needs.push_back({holdings});
  }

  /// A device computes only its part of a whole value, unless it needs the whole anyway.
  void meetNeeds(const Node &node) {
    const Strategy &usual = strategies_[node.id];
    bool runsAsUsual = false;
    for (Need &need : needs_[node.id]) {
      need.strategy = narrowed(node, usual, need.holdings);
      runsAsUsual |= need.strategy.result == usual.result;
    }
    for (Need &need : needs_[node.id]) {
      if (runsAsUsual && !node.as<Broadcast>())
        need.strategy = usual;
      for (size_t index = 0; index < node.operands.size(); ++index)
        addNeed(node.operands[index], need.strategy.operands[index]);
    }
  }

  std::optional<size_t> find(const Node &node, const Holdings &holdings) const {
    for (size_t step : made_[node.id])
      if (plan.steps[step].holdings == holdings)
        return step;
    return std::nullopt;
  }

  size_t append(Step step) {
    plan.steps.push_back(std::move(step));
    return plan.steps.size() - 1;
  }

  void compute(const Node &node, const Strategy &strategy) {
    if (find(node, strategy.result))
      return;
    std::vector<size_t> operands;
    for (Value operand : node.operands)
      operands.push_back(obtain(operand, strategy.operands[operands.size()]));
    size_t step = append({Step::Kind::Compute, &node, operands, strategy.result});
    for (size_t meshAxis : strategy.combinedAlong)
      step = append(
          {Step::Kind::AllReduce, &node, {step}, strategy.result, meshAxis, strategy.combiner});
    made_[node.id].push_back(step);
  }

  size_t obtain(Value value, const Holdings &wanted) {
    const Node &node = value.node();
    Holdings holdings =
        std::ranges::find(needs_[node.id], wanted, &Need::holdings)->strategy.result;
    size_t step = 0;
    for (size_t meshAxis = 0; true;) {
      if (std::optional<size_t> made = find(node, holdings)) {
        step = *made;
      } else {
        bool sums = plan.steps[step].holdings[meshAxis].isTerms();
        step = append(
            {sums ? Step::Kind::AllReduce : Step::Kind::Move, &node, {step}, holdings, meshAxis});
        made_[node.id].push_back(step);
      }
      if (holdings == wanted)
        return step;
      Holding next;
      std::tie(meshAxis, next) = nextMove(holdings, wanted, value.shape(), mesh_);
      holdings[meshAxis] = next;
    }
  }

  const Mesh &mesh_;
  std::vector<Strategy> strategies_;
  std::vector<std::vector<Need>> needs_;
  /// For each node, the steps that give its result, each held in another way.
  std::vector<std::vector<size_t>> made_;
};

} // namespace

std::vector<std::optional<size_t>> Plan::onlyUsers() const {
  std::vector<int> uses(steps.size());
  std::vector<std::optional<size_t>> users(steps.size());
  for (size_t index = 0; index < steps.size(); ++index)
    for (size_t operand : steps[index].operands)
      users[operand] = ++uses[operand] == 1 ? std::optional(index) : std::nullopt;
  for (size_t output : outputs)
    users[output].reset();
  return users;
}

Plan makePlan(const Graph &graph, const Mesh &mesh, Layouts layouts) {
  return Planner(graph, mesh, layouts).plan;
}

std::optional<AllToAll> asAllToAll(const Plan &plan, const Step &step) {
  if (step.kind != Step::Kind::Move)
    return std::nullopt;
  const Holding &from = plan.steps[step.operands[0]].holdings[step.meshAxis];
  const Holding &to = step.holdings[step.meshAxis];
  if (!from.isSplit() || !to.isSplit() || from.axis == to.axis || from.blocks * to.blocks > 1)
    return std::nullopt;
  return AllToAll{from.axis, to.axis};
}

} // namespace ingot::sharding
