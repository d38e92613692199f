#include "CPU/LoopGenerator.h"

#include "CPU/Conversions.h"
#include "CPU/Expressions.h"
#include "CPU/Math.h"
#include "Ops/Reduce.h"
#include "Support/Arithmetic.h"

#include <algorithm>

namespace ingot::cpu {
namespace {

/// Enough work to outweigh handing out a task.
constexpr int64_t elementsPerTask = 16384;

bool readsContiguously(const Expression &expression, size_t axis) {
  return std::ranges::any_of(expression, [&](const Term &term) {
    const auto *load = std::get_if<Term::Load>(&term.form);
    return load && load->address.strides[axis] == 1;
  });
}

/// The parallel space is cut into rows along its last axis, and rows into spans. A task is a run of
/// spans. Vectors follow the rows, or else the last reduced axis if memory does.
class LoopGenerator {
public:
  LoopGenerator(Emitter &k, LoopNest nest) : k_(k), nest_(std::move(nest)) {
    nest_.coalesce(nest_.parallelRank, nest_.extents.size());
    nest_.coalesce(0, nest_.parallelRank);
    if (nest_.parallelRank == 0)
      nest_.insertAxis(0, true);
    if (nest_.reduction && nest_.extents.size() == nest_.parallelRank)
      nest_.insertAxis(nest_.parallelRank, false);
    rowAxis_ = nest_.parallelRank - 1;
    lastAxis_ = nest_.extents.size() - 1;
    reducesWithinVectors_ = nest_.reduction &&
                            readsContiguously(nest_.reduction->element, lastAxis_) &&
                            !readsContiguously(nest_.reduction->element, rowAxis_);
    // Several registers at once hide the latency of a reduction's chain.
    width_ = k.target().vectorBytes / 4 * (nest_.reduction ? 4 : 2);
  }

  Launch generate() {
    std::span<const int64_t> extents = nest_.extents;
    int64_t rowLength = extents[rowAxis_];
    int64_t work = std::max<int64_t>(1, product(extents.subspan(nest_.parallelRank)));
    int width = reducesWithinVectors_ ? 1 : width_;
    int64_t spanLength = std::min(rowLength, roundUp(ceilDiv(elementsPerTask, work), width));
    int64_t spansPerRow = ceilDiv(rowLength, spanLength);
    int64_t spans = product(extents.first(rowAxis_)) * spansPerRow;
    int64_t spansPerTask = ceilDiv(elementsPerTask, spanLength * work);
    int64_t whole = rowLength - rowLength % width;

    Int firstSpan = k_.task() * spansPerTask;
    k_.loop(firstSpan, k_.min(firstSpan + spansPerTask, spans), 1, [&](Int span) {
      Int row = span / spansPerRow;
      Int spanInRow = span % spansPerRow;
      std::vector<Int> coordinates = unflatten(row, extents.first(rowAxis_));
      auto emitVector = [&](Int column, int lanes) {
        Positions positions{coordinates, rowAxis_, lanes};
        positions.coordinates.push_back(column);
        storeResult(k_, nest_, positions, row * rowLength + column, accumulate(positions));
      };
      Int begin = spanInRow * spanLength;
      k_.loop(begin, k_.min(begin + spanLength, whole), width,
              [&](Int column) { emitVector(column, width); });
      if (whole < rowLength)
        k_.when(k_.equal(spanInRow, spansPerRow - 1),
                [&] { emitVector(whole, static_cast<int>(rowLength - whole)); });
    });
    return {.tasks = ceilDiv(spans, spansPerTask)};
  }

private:
  std::optional<Vec> accumulate(const Positions &positions) {
    if (!nest_.reduction)
      return std::nullopt;
    return reducesWithinVectors_ ? reduceWithinVectors(positions) : reduceAcrossVectors(positions);
  }

  Vec reduceAcrossVectors(const Positions &positions) {
    Variable total(identity(positions.lanes));
    loopOverAxes(positions, lastAxis_ + 1, [&](const Positions &inner) { add(total, inner); });
    return total.get();
  }

  Vec reduceWithinVectors(const Positions &positions) {
    int64_t length = nest_.extents[lastAxis_];
    Variable whole(identity(width_));
    Variable rest(identity(std::max(1, static_cast<int>(length % width_))));
    loopOverAxes(positions, lastAxis_, [&](const Positions &outer) {
      forEachVector(k_, length, width_, [&](Int first, int lanes) {
        Positions inner{outer.coordinates, lastAxis_, lanes};
        inner.coordinates.push_back(first);
        add(lanes == width_ ? whole : rest, inner);
      });
    });
    Vec total = combineLanes(rest.get());
    return length < width_ ? total : combine(combineLanes(whole.get()), total);
  }

  /// Over the axes that `positions` has no coordinate for yet, up to `end`.
  void loopOverAxes(const Positions &positions, size_t end,
                    FunctionRef<void(const Positions &)> body) {
    size_t axis = positions.coordinates.size();
    if (axis == end)
      return body(positions);
    k_.loop(nest_.extents[axis], [&](Int coordinate) {
      Positions inner = positions;
      inner.coordinates.push_back(coordinate);
      loopOverAxes(inner, end, body);
    });
  }

  Vec identity(int lanes) {
    ElemKind kind = registerKind(nest_.reduction->element.back().kind);
    return k_.constant(kind, lanes, identityOf(nest_.reduction->combiner, kind).toValues()[0]);
  }

  Vec combine(Vec a, Vec b) const { return emitOpcode(nest_.reduction->combiner, a, b); }

  void add(const Variable &total, const Positions &positions) {
    Vec element = evaluate(k_, nest_.reduction->element, positions);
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
  LoopNest nest_;
  size_t rowAxis_;
  size_t lastAxis_;
  bool reducesWithinVectors_;
  int width_;
};

} // namespace

Launch generateLoops(Emitter &k, LoopNest nest) {
  return LoopGenerator(k, std::move(nest)).generate();
}

} // namespace ingot::cpu
