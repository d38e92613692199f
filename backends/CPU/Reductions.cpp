#include "CPU/Reductions.h"

#include "CPU/Conversions.h"
#include "CPU/Math.h"
#include "CPU/Transposition.h"
#include "Ops/Reduce.h"
#include "Support/Arithmetic.h"

#include <algorithm>
#include <bit>

namespace ingot::cpu {
namespace {

/// Enough for a 3x3 window of plain loads.
constexpr int64_t mostUnrolledTerms = 18;

class Reduction {
public:
  Reduction(Emitter &k, const LoopNest &nest)
      : k_(k), nest_(nest), combiner_(nest.reduction->combiner), element_(nest.reduction->element),
        window_(std::span(nest.extents).subspan(nest.parallelRank)) {
    for (int64_t extent : nest.extents)
      ranges_.push_back({0, extent});
  }

  Vec acrossVectors(const Positions &positions) {
    findPadding(positions.axis);
    Variable total(identity(positions.lanes));
    auto emitLoops = [&] {
      clipRanges(positions);
      loopOverAxes(positions, ranges_.size(), [&](const Positions &inner) { add(total, inner); });
    };
    if (product(window_) * std::ssize(element_) > mostUnrolledTerms)
      emitLoops();
    else
      k_.when(meetsNoPadding(positions), [&] { total.set(unrolled(positions)); }, emitLoops);
    return total.get();
  }

  Vec withinVectors(const Positions &position, int width) {
    size_t lastAxis = nest_.extents.size() - 1;
    int64_t length = nest_.extents[lastAxis];
    Variable whole(identity(width));
    Variable rest(identity(std::max(1, static_cast<int>(length % width))));
    loopOverAxes(position, lastAxis, [&](const Positions &outer) {
      forEachVector(k_, length, width, [&](Int first, int lanes) {
        Positions inner{outer.coordinates, lastAxis, lanes, outer.buffers};
        inner.coordinates.push_back(first);
        add(lanes == width ? whole : rest, inner);
      });
    });
    if (length % width == 0)
      return combineLanes(whole.get());
    Vec total = combineLanes(rest.get());
    return length < width ? total : combine(combineLanes(whole.get()), total);
  }

private:
  struct Range {
    Int begin;
    Int end;
  };
  /// A bound that limits one reduced axis.
  struct Limit {
    Bound bound;
    size_t axis;

    int64_t step() const { return bound.position.strides[axis]; }
  };

  /// The one reduced axis that `bound` rises along, if it is the same in all lanes.
  std::optional<size_t> axisLimitedBy(const Bound &bound, size_t vectorAxis) const {
    const Index &strides = bound.position.strides;
    std::span<const int64_t> reduced = std::span(strides).subspan(nest_.parallelRank);
    auto rising = std::ranges::find_if(reduced, [](int64_t stride) { return stride > 0; });
    if (strides[vectorAxis] != 0 || rising == reduced.end() ||
        std::ranges::count(reduced, 0) + 1 != std::ssize(reduced))
      return std::nullopt;
    return nest_.parallelRank + (rising - reduced.begin());
  }

  /// Padding that takes no part is left out of the loops, so that they check no bounds.
  void findPadding(size_t vectorAxis) {
    const auto *guard = std::get_if<Term::Guard>(&element_.back().form);
    if (!guard || guard->fill != identityOf(combiner_, element_.back().kind).toValues()[0])
      return;
    for (const Bound &bound : guard->bounds)
      if (std::optional<size_t> axis = axisLimitedBy(bound, vectorAxis))
        limits_.push_back({bound, *axis});
    for (const Limit &limit : limits_)
      dropBound(element_, limit.bound);
  }

  Condition meetsNoPadding(const Positions &positions) {
    Condition all = k_.always();
    for (const Limit &limit : limits_) {
      int64_t starts = limit.bound.extent - limit.step() * (nest_.extents[limit.axis] - 1);
      all =
          k_.both(all, k_.within(positions.at(limit.bound.position), std::max<int64_t>(0, starts)));
    }
    return all;
  }

  void clipRanges(const Positions &positions) {
    for (const Limit &limit : limits_) {
      Int first = positions.at(limit.bound.position);
      auto stepsTo = [&](int64_t position) {
        return (position - k_.min(first, position) + (limit.step() - 1)) / limit.step();
      };
      Range &range = ranges_[limit.axis];
      Int begin = stepsTo(0);
      range.begin = k_.select(k_.less(range.begin, begin), begin, range.begin);
      range.end = k_.min(range.end, stepsTo(limit.bound.extent));
    }
  }

  /// One register at a time, because the windows of several do not fit.
  Vec unrolled(const Positions &positions) {
    int lanes = k_.target().lanesOf(byteSize(registerKind(element_.back().kind)));
    if (positions.lanes <= lanes || !std::has_single_bit(static_cast<unsigned>(positions.lanes)))
      return combineWindow(positions);
    std::vector<Vec> parts;
    for (int first = 0; first < positions.lanes; first += lanes) {
      Positions part = positions;
      part.coordinates[part.axis] = part.coordinates[part.axis] + first;
      part.lanes = lanes;
      parts.push_back(combineWindow(part));
    }
    return concatenate(parts);
  }

  Vec combineWindow(const Positions &positions) {
    Vec total = identity(positions.lanes);
    // Maxima and minima look for NaN on the side, where one comparison serves two elements.
    bool watchesNaN = isFloat(total.kind) && (combiner_ == Opcode::Max || combiner_ == Opcode::Min);
    std::vector<Vec> isNaN;
    forEachIndex({window_.begin(), window_.end()}, [&](const Index &tap) {
      Positions inner = positions;
      inner.coordinates.insert(inner.coordinates.end(), tap.begin(), tap.end());
      Vec x = evaluate(k_, element_, inner);
      if (!watchesNaN) {
        total = combine(total, x);
        return;
      }
      Vec wins = combiner_ == Opcode::Max ? total < x : x < total;
      total = isNaN.empty() ? x : k_.select(wins, x, total);
      isNaN.push_back(k_.isNaN(x));
    });
    for (size_t index = 0; index + 1 < isNaN.size(); index += 2)
      isNaN.push_back(isNaN[index] | isNaN[index + 1]);
    return isNaN.empty() ? total : k_.select(isNaN.back(), k_.constantLike(total, NAN), total);
  }

  /// Over the axes that `positions` has no coordinate for yet, up to `end`.
  void loopOverAxes(const Positions &positions, size_t end,
                    FunctionRef<void(const Positions &)> body) {
    size_t axis = positions.coordinates.size();
    if (axis == end)
      return body(positions);
    k_.loop(ranges_[axis].begin, ranges_[axis].end, 1, [&](Int coordinate) {
      Positions inner = positions;
      inner.coordinates.push_back(coordinate);
      loopOverAxes(inner, end, body);
    });
  }

  Vec identity(int lanes) {
    ElemKind kind = registerKind(element_.back().kind);
    return k_.constant(kind, lanes, identityOf(combiner_, kind).toValues()[0]);
  }

  Vec combine(Vec a, Vec b) const { return emitOpcode(combiner_, a, b); }

  void add(const Variable &total, const Positions &positions) {
    Vec element = evaluate(k_, element_, positions);
    total.set(combine(total.get(), element));
  }

  Vec combineLanes(Vec vector) {
    if (vector.lanes == 1)
      return vector;
    int half = vector.lanes / 2;
    Vec low = k_.slice(vector, 0, half);
    Vec total = combineLanes(combine(low, k_.slice(vector, half, half)));
    return vector.lanes % 2 == 0 ? total : combine(total, k_.slice(vector, 2 * half, 1));
  }

  Emitter &k_;
  const LoopNest &nest_;
  Opcode combiner_;
  Expression element_;
  /// The extents of the reduced axes.
  std::span<const int64_t> window_;
  std::vector<Limit> limits_;
  std::vector<Range> ranges_;
};

} // namespace

Vec reduceAcrossVectors(Emitter &k, const LoopNest &nest, const Positions &positions) {
  return Reduction(k, nest).acrossVectors(positions);
}

Vec reduceWithinVectors(Emitter &k, const LoopNest &nest, const Positions &position, int width) {
  return Reduction(k, nest).withinVectors(position, width);
}

} // namespace ingot::cpu
