// Carries the inputs' layouts forward through the graph, one axis of the mesh at a time.
#include "Ops/Axes.h"
#include "Ops/Fft.h"
#include "Ops/Movement.h"
#include "Ops/Quantize.h"
#include "Support/Arithmetic.h"
#include "Transforms/ShardPlan.h"

#include <algorithm>

namespace ingot::sharding {
namespace {

/// Gathering less than this is cheaper than a split that nobody asked for, and that takes another
/// collective to undo.
constexpr double bytesPerCollective = 64 << 10;

/// A strategy along one axis of the mesh.
struct Choice {
  std::vector<Holding> operands;
  Holding result;
  /// Set if it splits a contracted dimension.
  std::optional<Opcode> combiner;
};

/// The split of `to` that gives each device the elements that `split` of `from` does.
std::optional<Holding> afterReshape(Holding split, const Shape &from, const Shape &to) {
  if (product(from) == 0)
    return std::nullopt;
  int64_t inner = product(std::span(from).subspan(split.axis + 1));
  split.blocks *= product(std::span(from).first(split.axis));
  for (split.axis = 0; split.blocks % to[split.axis] == 0; ++split.axis)
    split.blocks /= to[split.axis];
  if (to[split.axis] % split.blocks != 0)
    return std::nullopt;
  int64_t newInner = product(std::span(to).subspan(split.axis + 1));
  for (int64_t &cut : split.cuts) {
    if (cut * inner % newInner != 0)
      return std::nullopt;
    cut = cut * inner / newInner;
  }
  return split;
}

Choice splitting(const Node &node, const Dimension &dimension, Holding split) {
  auto along = [&](Dimension::Axis axis) {
    split.axis = axis.value_or(0);
    return axis ? split : Holding();
  };
  Choice choice;
  for (Dimension::Axis axis : dimension.operands)
    choice.operands.push_back(along(axis));
  choice.result = along(dimension.result);
  if (dimension.result)
    return choice;
  choice.combiner = dimension.combiner;
  if (dimension.combiner != Opcode::Add)
    return choice;
  choice.result = Holding::terms();
  // What the sum is added to, as in a scatter, must count only once.
  for (const std::vector<size_t> &addends : linearOperandsOf(node))
    for (size_t operand : addends)
      if (!dimension.operands[operand])
        choice.operands[operand] = Holding::terms();
  return choice;
}

std::optional<Choice> takingOperand(const Node &node, size_t operand, const Holding &split) {
  if (node.as<Reshape>()) {
    auto result = afterReshape(split, node.operands[0].shape(), node.result().shape());
    return result ? std::optional(Choice{{split}, *result}) : std::nullopt;
  }
  for (const Dimension &dimension : dimensionsOf(node))
    if (dimension.operands[operand] == split.axis)
      return splitting(node, dimension, split);
  return std::nullopt;
}

std::optional<Choice> givingResult(const Node &node, const Holding &split) {
  if (!split.isSplit())
    return std::nullopt;
  if (node.as<Reshape>()) {
    auto operand = afterReshape(split, node.result().shape(), node.operands[0].shape());
    return operand ? std::optional(Choice{{*operand}, split}) : std::nullopt;
  }
  for (const Dimension &dimension : dimensionsOf(node))
    if (dimension.result == split.axis)
      return splitting(node, dimension, split);
  return std::nullopt;
}

bool fits(const Strategy &strategy, size_t meshAxis, const Choice &choice) {
  for (size_t index = 0; index < choice.operands.size(); ++index)
    if (collides(strategy.operands[index], meshAxis, choice.operands[index]))
      return false;
  return !collides(strategy.result, meshAxis, choice.result);
}

void adopt(Strategy &strategy, size_t meshAxis, const Choice &choice) {
  for (size_t index = 0; index < choice.operands.size(); ++index)
    strategy.operands[index][meshAxis] = choice.operands[index];
  strategy.result[meshAxis] = choice.result;
  if (choice.combiner && choice.result.isWhole()) {
    strategy.combinedAlong.push_back(meshAxis);
    strategy.combiner = *choice.combiner;
  }
}

bool isLinearIn(const Node &node, size_t operand) {
  return std::ranges::any_of(linearOperandsOf(node), [&](const std::vector<size_t> &set) {
    return std::ranges::count(set, operand) > 0;
  });
}

class Chooser {
public:
  Chooser(const Graph &graph, const Mesh &mesh, Layouts layouts)
      : mesh_(mesh), layouts_(layouts), futures_(graph.size(), Futures(mesh.axes.size())) {
    for (const NamedValue &output : graph.outputs()) {
      Holdings wanted = holdingsOf(output, mesh, layouts.ports);
      for (size_t meshAxis = 0; meshAxis < wanted.size(); ++meshAxis) {
        futureOf(output.value, meshAxis).wish = wanted[meshAxis];
        futureOf(output.value, meshAxis).sumsNeeded += wanted[meshAxis].isTerms() ? 0 : 1;
      }
    }
    for (size_t id = graph.size(); id-- > 0;) {
      std::optional<Holdings> pin = pinOf(graph.node(id));
      for (size_t meshAxis = 0; meshAxis < mesh.axes.size(); ++meshAxis) {
        if (pin)
          futures_[id][meshAxis].wish = (*pin)[meshAxis];
        tellOperands(graph.node(id), meshAxis);
      }
    }
    for (const Node &node : graph.nodes()) {
      Strategy &strategy = strategies.emplace_back(choose(node));
      for (const Future &future : futures_[node.id])
        strategy.wish.push_back(future.wish);
    }
  }

  std::vector<Strategy> strategies;

private:
  /// What becomes of a value along one axis of the mesh.
  struct Future {
    /// The split that would give an output its layout.
    Holding wish;
    /// If it were terms, the uses that would sooner or later need their sum.
    int sumsNeeded = 0;
  };
  using Futures = std::vector<Future>;

  Future &futureOf(Value value, size_t meshAxis) { return futures_[value.node().id][meshAxis]; }
  const Holding &held(Value value, size_t meshAxis) const {
    return strategies[value.node().id].result[meshAxis];
  }

  std::optional<Holdings> pinOf(const Node &node) const {
    const std::string &name = node.result().name();
    if (!layouts_.pins.contains(name))
      return std::nullopt;
    return holdingsOf({name, node.result()}, mesh_, layouts_.pins);
  }

  void tellOperands(const Node &node, size_t meshAxis) {
    const Future &future = futureOf(node.result(), meshAxis);
    std::optional<Choice> wished = givingResult(node, future.wish);
    for (size_t index = 0; index < node.operands.size(); ++index) {
      Future &earlier = futureOf(node.operands[index], meshAxis);
      if (wished && wished->operands[index].isSplit())
        earlier.wish = wished->operands[index];
      earlier.sumsNeeded += future.sumsNeeded == 0 && isLinearIn(node, index) ? 0 : 1;
    }
  }

  Strategy choose(const Node &node) {
    Holdings whole(mesh_.axes.size());
    if (node.as<Input>())
      return {{}, holdingsOf({node.result().name(), node.result()}, mesh_, layouts_.ports)};
    if (std::optional<Holdings> pin = pinOf(node))
      return {{*pin}, *pin};
    Strategy strategy{std::vector(node.operands.size(), whole), whole};
    // The splits that can stay go first, so that no other takes their place.
    std::vector<size_t> unsettled;
    for (size_t meshAxis = 0; meshAxis < whole.size(); ++meshAxis) {
      auto isSplit = [&](Value operand) { return held(operand, meshAxis).isSplit(); };
      if (std::ranges::none_of(node.operands, isSplit))
        adopt(strategy, meshAxis, withoutSplit(node, meshAxis));
      else if (auto [choice, cost] = cheapest(node, strategy, meshAxis); cost == 0)
        adopt(strategy, meshAxis, choice);
      else
        unsettled.push_back(meshAxis);
    }
    for (size_t meshAxis : unsettled)
      adopt(strategy, meshAxis, cheapest(node, strategy, meshAxis).first);
    return strategy;
  }

  /// Terms stay terms, unless that would lead to more all-reduces or to a larger one.
  Choice withoutSplit(const Node &node, size_t meshAxis) {
    Choice choice{std::vector<Holding>(node.operands.size())};
    bool isEverSummed = futureOf(node.result(), meshAxis).sumsNeeded > 0;
    for (const std::vector<size_t> &set : linearOperandsOf(node)) {
      int64_t termElements = 0;
      bool canWait = true;
      for (size_t index : set) {
        Value operand = node.operands[index];
        if (held(operand, meshAxis).isTerms()) {
          termElements += operand.type().size();
          canWait &= futureOf(operand, meshAxis).sumsNeeded == 1;
        } else {
          canWait = canWait && isZeros(operand);
        }
      }
      canWait &= node.result().type().size() <= termElements;
      if (termElements == 0 || (isEverSummed && !canWait))
        continue;
      for (size_t index : set)
        choice.operands[index] = Holding::terms();
      choice.result = Holding::terms();
      break;
    }
    return choice;
  }

  /// About the bytes that all devices of a line receive.
  double costOf(const Node &node, size_t meshAxis, const Choice &choice) const {
    auto devices = static_cast<double>(mesh_.axes[meshAxis].size());
    auto bytesOf = [](Value value) { return static_cast<double>(value.type().bytes()); };
    double bytes = 0;
    for (size_t index = 0; Value operand : node.operands) {
      const Holding &wanted = choice.operands[index++];
      if (held(operand, meshAxis).isSplit() && held(operand, meshAxis) != wanted)
        bytes += bytesOf(operand) * (wanted.isSplit() ? 1 : devices);
    }
    // Operands that lie ready stay, so that the work is shared and the sum can wait.
    return bytes > 0 && choice.combiner ? bytes + 2 * devices * bytesOf(node.result()) : bytes;
  }

  std::pair<Choice, double> cheapest(const Node &node, const Strategy &strategy, size_t meshAxis) {
    Choice best{std::vector<Holding>(node.operands.size())};
    double least = std::numeric_limits<double>::infinity();
    auto consider = [&](const std::optional<Choice> &choice, double penalty = 0) {
      if (!choice || !fits(strategy, meshAxis, *choice))
        return;
      if (double cost = costOf(node, meshAxis, *choice) + penalty; cost < least) {
        best = *choice;
        least = cost;
      }
    };
    Choice gathering = best;
    for (size_t index = 0; index < node.operands.size(); ++index)
      if (const Holding &split = held(node.operands[index], meshAxis); split.isSplit())
        consider(takingOperand(node, index, split));
    consider(givingResult(node, futureOf(node.result(), meshAxis).wish));
    // A spectrum stays split, however small it is.
    consider(gathering, node.as<Fft>() ? 2 * bytesPerCollective : 0);
    for (size_t axis = 0; least > 0 && axis < node.result().rank(); ++axis)
      if (auto split = splitByShares(node.result().shape(), axis, mesh_, meshAxis))
        consider(givingResult(node, *split), bytesPerCollective);
    return {best, least};
  }

  const Mesh &mesh_;
  Layouts layouts_;
  std::vector<Futures> futures_;
};

} // namespace

std::optional<Holding> splitByShares(const Shape &shape, size_t axis, const Mesh &mesh,
                                     size_t meshAxis) {
  Holding split{Spread::Kind::Split, axis, 1, {0}};
  for (int64_t position = 0; position < mesh.axes[meshAxis].size(); ++position) {
    Mesh::Stretch stretch = mesh.stretchOf(shape[axis], meshAxis, position);
    if (stretch.count == 0)
      return std::nullopt;
    split.cuts.push_back(stretch.first + stretch.count);
  }
  return split;
}

bool isZeros(Value value) {
  auto keepsZeros = [](const Node &node) {
    const auto *movement = node.as<Movement>();
    return node.as<Reshape>() || hasOpcode(node, Opcode::Cast) ||
           (movement && movement->fillValue() == 0);
  };
  while (keepsZeros(value.node()))
    value = operandOf(value);
  return isZero(value);
}

bool collides(const Holdings &holdings, size_t meshAxis, const Holding &holding) {
  for (size_t other = 0; holding.isSplit() && other < holdings.size(); ++other)
    if (other != meshAxis && holdings[other].isSplit() && holdings[other].axis == holding.axis)
      return true;
  return false;
}

Holdings holdingsOf(const NamedValue &port, const Mesh &mesh, const MeshLayouts &layouts) {
  MeshLayout layout = mesh.layoutOf({port.name, port.value.type()}, layouts);
  Holdings holdings(layout.size());
  for (size_t meshAxis = 0; meshAxis < layout.size(); ++meshAxis) {
    Spread spread = layout[meshAxis];
    if (spread.kind != Spread::Kind::Split)
      holdings[meshAxis].kind = spread.kind;
    else if (auto split = splitByShares(port.value.shape(), spread.axis, mesh, meshAxis))
      holdings[meshAxis] = *split;
  }
  return holdings;
}

std::vector<Strategy> chooseStrategies(const Graph &graph, const Mesh &mesh, Layouts layouts) {
  return Chooser(graph, mesh, layouts).strategies;
}

Strategy narrowed(const Node &node, Strategy strategy, const Holdings &wanted) {
  for (size_t meshAxis = 0; meshAxis < wanted.size(); ++meshAxis) {
    if (!strategy.result[meshAxis].isWhole() ||
        std::ranges::count(strategy.combinedAlong, meshAxis) > 0)
      continue;
    std::optional<Choice> choice = givingResult(node, wanted[meshAxis]);
    if (choice && fits(strategy, meshAxis, *choice))
      adopt(strategy, meshAxis, *choice);
  }
  return strategy;
}

} // namespace ingot::sharding
