// Finds the work that can run in chunks with an all-to-all. Beside hiding the exchange, that keeps
// only one side of it whole in memory.
#include "Ops/Axes.h"
#include "Ops/Movement.h"
#include "Transforms/ShardPlan.h"

#include <algorithm>

namespace ingot::sharding {
namespace {

/// Less, on a device or on all together, would not pay for its messages.
constexpr int64_t leastLocalBytes = 1 << 20, leastGlobalBytes = 8 << 20;
/// Each chunk has kernels of its own to compile.
constexpr int64_t usuallyMostChunks = 16;

int64_t shortestExtent(const Step &step, size_t axis) {
  int64_t shortest = step.globalType().shape()[axis];
  for (const Holding &holding : step.holdings)
    for (size_t at = 0; holding.isSplit() && holding.axis == axis && at + 1 < holding.cuts.size();
         ++at)
      shortest = std::min(shortest, holding.blocks * holding.lengthAt(at));
  return shortest;
}

int64_t usualChunksFor(const Step &step) {
  int64_t bytes = step.globalType().bytes();
  if (bytes < 3 * leastGlobalBytes) // Two chunks hide less than their thread costs.
    return 1;
  for (const Holding &holding : step.holdings)
    bytes /= holding.isSplit() ? std::ssize(holding.cuts) - 1 : 1;
  return std::min(
      {bytes / leastLocalBytes, step.globalType().bytes() / leastGlobalBytes, usuallyMostChunks});
}

class ChainFinder {
public:
  explicit ChainFinder(const Plan &plan)
      : plan_(plan), onlyUsers_(plan.onlyUsers()), isTaken_(plan.steps.size()) {}

  /// Along an axis no later than those that it exchanges, so that its runs stay long.
  std::optional<Chain> around(size_t seed, size_t lastAxis, int64_t wanted) {
    const Step &step = plan_.steps[seed];
    if (wanted == 0)
      wanted = usualChunksFor(step);
    Chain chain{{seed}, 0, 1};
    for (size_t axis = 0; axis <= lastAxis; ++axis) {
      int64_t chunks = std::min({wanted, shortestExtent(step, axis),
                                 shortestExtent(plan_.steps[step.operands[0]], axis)});
      if (chunks > chain.chunks)
        chain = {{seed}, axis, chunks};
    }
    if (isTaken_[seed] || chain.chunks == 1)
      return std::nullopt;
    while (std::optional<size_t> earlier = before(chain.steps.back(), chain.axis))
      chain.steps.push_back(*earlier);
    std::ranges::reverse(chain.steps);
    for (std::optional<size_t> later;
         (later = onlyUsers_[chain.steps.back()]) && links(chain.steps.back(), *later, chain.axis);)
      chain.steps.push_back(*later);
    if (chain.steps.size() == 1)
      return std::nullopt;
    for (size_t member : chain.steps)
      isTaken_[member] = true;
    return chain;
  }

private:
  std::optional<size_t> before(size_t step, size_t axis) const {
    for (size_t operand : plan_.steps[step].operands)
      if (onlyUsers_[operand] && links(operand, step, axis))
        return operand;
    return std::nullopt;
  }

  bool links(size_t earlier, size_t later, size_t axis) const {
    return !isTaken_[earlier] && !isTaken_[later] && givesChunks(plan_.steps[earlier], axis) &&
           takesChunks(plan_.steps[later], earlier, axis);
  }

  bool givesChunks(const Step &step, size_t axis) const {
    if (std::optional<AllToAll> exchange = asAllToAll(plan_, step))
      return axis < exchange->joinedAxis && axis <= exchange->splitAxis;
    return step.kind == Step::Kind::Compute && !operandAxesFor(*step.node, axis).empty();
  }

  bool takesChunks(const Step &step, size_t operand, size_t axis) const {
    if (std::optional<AllToAll> exchange = asAllToAll(plan_, step))
      return axis <= exchange->joinedAxis && axis < exchange->splitAxis;
    return givesChunks(step, axis) &&
           operandAxesFor(
               *step.node,
               axis)[std::ranges::find(step.operands, operand) - step.operands.begin()] == axis;
  }

  const Plan &plan_;
  std::vector<std::optional<size_t>> onlyUsers_;
  std::vector<bool> isTaken_;
};

} // namespace

std::vector<std::optional<size_t>> operandAxesFor(const Node &node, size_t axis) {
  if (node.as<Reshape>()) {
    std::span<const int64_t> from = node.operands[0].shape(), to = node.result().shape();
    if (axis < std::min(from.size(), to.size()) &&
        std::ranges::equal(from.first(axis + 1), to.first(axis + 1)))
      return {axis};
  }
  for (const Dimension &dimension : dimensionsOf(node))
    if (dimension.result == axis)
      return dimension.operands;
  return {};
}

std::vector<Chain> findChains(const Plan &plan, int64_t chunks) {
  // The outermost go first, since their chains can take in the others.
  std::vector<std::pair<size_t, size_t>> seeds;
  for (size_t index = 0; index < plan.steps.size(); ++index)
    if (std::optional<AllToAll> exchange = asAllToAll(plan, plan.steps[index]))
      seeds.emplace_back(std::min(exchange->joinedAxis, exchange->splitAxis), index);
  std::ranges::sort(seeds);
  ChainFinder finder(plan);
  std::vector<Chain> chains;
  for (auto [axis, seed] : seeds)
    if (std::optional<Chain> chain = finder.around(seed, axis, chunks))
      chains.push_back(std::move(*chain));
  return chains;
}

} // namespace ingot::sharding
