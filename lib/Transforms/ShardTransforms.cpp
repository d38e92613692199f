// Fourier transforms along different axes commute. A split must leave the axis that is transformed,
// and it can go straight to its last place if that axis has had its turn.
#include "IR/Rewrite.h"
#include "Ops/Fft.h"
#include "Transforms/ShardPlan.h"

#include <algorithm>

namespace ingot::sharding {
namespace {

/// An order depends on how the transforms before it leave their result, if no pin says so.
constexpr int mostRounds = 4;

using Nodes = std::vector<const Node *>;

size_t axisOf(const Node *node) { return node->as<Fft>()->axis; }

/// The runs of several transforms in one direction, whose partial results nothing else sees.
std::vector<Nodes> findRuns(const Graph &graph) {
  PerValue<int> uses = countUses(graph);
  std::vector<Nodes> runs(graph.size());
  for (const Node &node : graph.nodes()) {
    const auto *fft = node.as<Fft>();
    if (!fft || !fft->operandCuts.empty() || !fft->resultCuts.empty())
      continue;
    Value operand = node.operands[0];
    if (Nodes &before = runs[operand.node().id]; !before.empty() && uses[operand] == 1 &&
                                                 operand.name().empty() &&
                                                 producer<Fft>(operand)->inverse == fft->inverse)
      runs[node.id].swap(before);
    runs[node.id].push_back(&node);
  }
  std::erase_if(runs, [](const Nodes &run) { return run.size() < 2; });
  return runs;
}

/// As near to the given order as will do.
Nodes bestOrder(Nodes left, const Holdings &held, const Holdings &wish) {
  auto splitOf = [&](const Node *node) {
    return std::ranges::find_if(held, [&](const Holding &holding) {
      return holding.isSplit() && holding.axis == axisOf(node);
    });
  };
  auto isWhole = [&](const Node *node) { return splitOf(node) == held.end(); };
  auto isReady = [&](const Node *node) {
    if (isWhole(node))
      return true;
    const Holding &next = wish[splitOf(node) - held.begin()];
    if (next.isSplit() && next.axis != axisOf(node))
      return std::ranges::count(left, next.axis, axisOf) == 0;
    return std::ranges::none_of(left, isWhole);
  };
  Nodes order;
  while (!left.empty()) {
    auto ready = std::ranges::find_if(left, isReady);
    if (ready == left.end()) // Splits want each other's axis.
      ready = left.begin();
    order.push_back(*ready);
    left.erase(ready);
  }
  return order;
}

} // namespace

Function orderTransforms(Function function, const Mesh &mesh, Layouts layouts) {
  for (int round = 0; round < mostRounds; ++round) {
    std::vector<Nodes> runs = findRuns(function.graph());
    if (runs.empty())
      break;
    std::vector<Strategy> strategies = chooseStrategies(function.graph(), mesh, layouts);
    std::map<const Node *, const Node *> substitutes;
    for (const Nodes &run : runs) {
      Nodes order = bestOrder(run, strategies[run[0]->operands[0].node().id].result,
                              strategies[run.back()->id].wish);
      for (size_t turn = 0; turn < run.size(); ++turn)
        if (order[turn] != run[turn])
          substitutes[run[turn]] = order[turn];
    }
    if (substitutes.empty())
      break;
    function = rewrite(function, [&](Rewriter &r, const Node &node) {
      return substitutes.contains(&node) ? r.copy(*substitutes[&node], r.map(node.operands)) : keep;
    });
  }
  return function;
}

} // namespace ingot::sharding
