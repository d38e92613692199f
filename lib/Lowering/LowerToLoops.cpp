#include "Lowering/ColumnSums.h"
#include "Lowering/LoopNest.h"
#include "Ops/Movement.h"
#include "Ops/Pool.h"
#include "Ops/Reduce.h"

#include <map>
#include <ranges>
#include <utility>

namespace ingot {
namespace {

/// a + b * factor
Affine addScaled(Affine a, const Affine &b, int64_t factor) {
  a.offset += b.offset * factor;
  for (size_t axis = 0; axis < a.strides.size(); ++axis)
    a.strides[axis] += b.strides[axis] * factor;
  return a;
}

/// The element of a value that one iteration of the loops needs.
struct Position {
  std::vector<Affine> coordinates;
  /// Those that the nearest consumer adds, and all on the way from the root.
  std::vector<Bound> ownBounds;
  std::vector<Bound> bounds;
  bool isReduced = false;

  void bound(size_t axis, int64_t extent) {
    ownBounds.push_back({coordinates[axis], extent});
    bounds.push_back(ownBounds.back());
  }
};

class LoopBuilder {
public:
  /// `kernel` is the group whose arguments it reads: itself, or the one that carries it.
  LoopBuilder(const Group &group, const Group &kernel) : group_(group), kernel_(kernel) {}

  LoopNest build() {
    chooseAxes();
    for (const auto &[node, consumer] : std::views::reverse(group_.members))
      if (!node->as<Elementwise>())
        positions_[node] = operandPosition(*node, positions_.at(consumer));
    for (const auto &[node, consumer] : group_.members)
      terms_[node] = lower(*node, positions_.at(consumer));
    nest_.resultArgument = group_.operands.size();
    if (group_.slot) {
      nest_.resultAddress = {group_.slot->offset, stridesOf(group_.slot->whole.shape())};
      nest_.resultAddress->strides.resize(nest_.extents.size());
    }
    return std::move(nest_);
  }

private:
  void chooseAxes() {
    const Node &last = group_.root();
    nest_.extents = (last.as<ColumnSums>() ? last.operands[0] : last.result()).shape();
    nest_.parallelRank = nest_.extents.size();
    if (const auto *pool = group_.anchor ? group_.anchor->as<Pool>() : nullptr) {
      nest_.reduction = {pool->combiner};
      nest_.extents.insert(nest_.extents.end(), pool->size.begin(), pool->size.end());
    } else if (const auto *reduce = group_.anchor ? group_.anchor->as<Reduce>() : nullptr) {
      nest_.reduction = {reduce->combiner};
      const Shape &shape = group_.anchor->operands[0].shape();
      std::vector<bool> reduced = reduce->reducedAxes(shape.size());
      for (size_t axis = 0; axis < shape.size(); ++axis)
        if (reduced[axis])
          nest_.extents.push_back(shape[axis]);
    }
    Position &root = positions_[nullptr];
    for (size_t axis = 0; axis < nest_.parallelRank; ++axis)
      root.coordinates.push_back(loopAxis(axis));
  }

  Affine zero() const { return {0, Index(nest_.extents.size())}; }

  Affine loopAxis(size_t axis) const {
    Affine position = zero();
    position.strides[axis] = 1;
    return position;
  }

  Position operandPosition(const Node &node, const Position &result) const {
    if (const auto *movement = node.as<Movement>())
      return beforeMovement(*movement, node, result);
    if (const auto *reduce = node.as<Reduce>())
      return beforeReduce(*reduce, node.operands[0].rank(), result);
    if (const auto *pool = node.as<Pool>())
      return beforePool(*pool, node.operands[0].shape(), result);
    if (node.as<ColumnSums>())
      return result;
    return {};
  }

  Position beforeMovement(const Movement &movement, const Node &node,
                          const Position &result) const {
    Position position{.bounds = result.bounds, .isReduced = result.isReduced};
    const Shape &shape = node.operands[0].shape();
    for (auto [resultAxis, offset, step] : movement.sources(shape)) {
      size_t axis = position.coordinates.size();
      position.coordinates.push_back(addScaled(zero(), result.coordinates[resultAxis], step));
      position.coordinates[axis].offset += offset;
      if (step == 1 && shape[axis] < node.result().shape()[resultAxis])
        position.bound(axis, shape[axis]);
    }
    return position;
  }

  Position beforeReduce(const Reduce &reduce, size_t rank, const Position &result) const {
    Position position{.isReduced = true};
    size_t resultAxis = 0;
    size_t reducedAxis = nest_.parallelRank;
    for (bool isReduced : reduce.reducedAxes(rank)) {
      position.coordinates.push_back(isReduced ? loopAxis(reducedAxis++)
                                               : result.coordinates[resultAxis]);
      resultAxis += !isReduced || reduce.keepAxes;
    }
    return position;
  }

  Position beforePool(const Pool &pool, const Shape &shape, const Position &result) const {
    Position position{.coordinates = result.coordinates, .isReduced = true};
    const Window &window = pool.window;
    for (size_t axis = 0; axis < pool.size.size(); ++axis) {
      Affine &coordinate = position.coordinates[axis + 1];
      coordinate = addScaled(addScaled(zero(), coordinate, window.strides[axis]),
                             loopAxis(nest_.parallelRank + axis), window.dilations[axis]);
      coordinate.offset -= window.padsBefore[axis];
      if (window.padsBefore[axis] > 0 || window.padsAfter[axis] > 0)
        position.bound(axis + 1, shape[axis + 1]);
    }
    return position;
  }

  size_t append(const Position &position, Term term) {
    Expression &expression = position.isReduced ? nest_.reduction->element : nest_.result;
    expression.push_back(std::move(term));
    return expression.size() - 1;
  }

  /// The term for `value`, which broadcasts to `position`.
  size_t read(Value value, const Position &position) {
    if (auto member = terms_.find(&value.node()); member != terms_.end())
      return member->second;
    if (value == kernel_.root().result())
      return append(position, {value.kind(), Term::Accumulator{}});
    if (auto literal = asLiteral(value))
      return append(position, {value.kind(), Term::Literal{*literal}});
    Index strides = broadcastStrides(value.shape(), position.coordinates.size());
    Affine address = zero();
    for (size_t axis = 0; axis < strides.size(); ++axis)
      address = addScaled(address, position.coordinates[axis], strides[axis]);
    return append(position,
                  {value.kind(), Term::Load{kernel_.argumentFor(value), address, position.bounds}});
  }

  size_t readGuarded(const Node &node, double fill) {
    const Position &position = positions_.at(&node);
    size_t term = read(node.operands[0], position);
    if (position.ownBounds.empty())
      return term;
    return append(position, {node.operands[0].kind(), Term::Guard{position.ownBounds, term, fill}});
  }

  size_t lower(const Node &node, const Position &position) {
    ElemKind kind = node.result().kind();
    if (const auto *elementwise = node.as<Elementwise>()) {
      Term::Apply apply{elementwise->opcode};
      for (Value operand : node.operands)
        apply.operands.push_back(read(operand, position));
      return append(position, {kind, apply});
    }
    if (const auto *movement = node.as<Movement>())
      return readGuarded(node, movement->fillValue());
    if (node.as<ColumnSums>())
      return readGuarded(node, 0);
    if (nest_.reduction)
      readGuarded(node, identityOf(nest_.reduction->combiner, kind).toValues()[0]);
    return append(position, {kind, Term::Accumulator{}});
  }

  const Group &group_, &kernel_;
  LoopNest nest_;
  /// Of the operands of each consumer, and under null that of the root.
  std::map<const Node *, Position> positions_;
  std::map<const Node *, size_t> terms_;
};

} // namespace

LoopNest lowerToLoops(const Group &group) {
  LoopNest nest = LoopBuilder(group, group).build();
  size_t argument = nest.resultArgument;
  if (const auto *own = group.root().as<ColumnSums>()) {
    nest.sums.push_back({std::exchange(nest.result, {}), argument});
    nest.sumParts = own->parts;
  }
  for (const Group &sum : group.sums) {
    nest.sums.push_back({LoopBuilder(sum, group).build().result, ++argument});
    nest.sumParts = sum.root().as<ColumnSums>()->parts;
  }
  return nest;
}

} // namespace ingot
