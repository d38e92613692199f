#include "CPU/LoopGenerator.h"

#include "CPU/Conversions.h"
#include "CPU/Reductions.h"
#include "CPU/Transposition.h"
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

/// The bytes that a lane takes in registers, up to 4.
int64_t laneBytes(const Expression &expression) {
  int64_t widest = 1;
  for (const Term &term : expression)
    widest = std::max(widest, byteSize(registerKind(term.kind)));
  return std::min<int64_t>(widest, 4);
}

/// The parallel space is cut into rows along its last axis, and rows into spans. A task is a run of
/// spans. Vectors follow the rows, or else the last reduced axis if memory does.
class LoopGenerator {
public:
  LoopGenerator(Emitter &k, LoopNest nest) : k_(k), nest_(std::move(nest)) {
    nest_.coalesce(nest_.parallelRank, nest_.extents.size());
    nest_.coalesce(0, nest_.parallelRank);
    if (nest_.parallelRank == 0 ||
        (nest_.resultAddress && nest_.resultAddress->strides[nest_.parallelRank - 1] != 1))
      nest_.insertAxis(nest_.parallelRank, true);
    if (nest_.reduction && nest_.extents.size() == nest_.parallelRank)
      nest_.insertAxis(nest_.parallelRank, false);
    rowAxis_ = nest_.parallelRank - 1;
    lastAxis_ = nest_.extents.size() - 1;
    reducesWithinVectors_ = nest_.reduction &&
                            readsContiguously(nest_.reduction->element, lastAxis_) &&
                            !readsContiguously(nest_.reduction->element, rowAxis_);
    // Several registers at once hide the latency of a reduction's chain.
    int64_t bytes = laneBytes(nest_.result);
    if (nest_.reduction)
      bytes = std::max(bytes, laneBytes(nest_.reduction->element));
    if (gathersAlong(nest_.reduction ? nest_.reduction->element : nest_.result,
                     reducesWithinVectors_ ? lastAxis_ : rowAxis_))
      bytes = 4; // Each lane is code of its own.
    width_ = k.target().lanesOf(bytes) * k.target().interleaved(nest_.reduction ? 4 : 2);
  }

  Launch generate() {
    std::optional<size_t> axis = transposedAxis();
    return axis ? generateSquares(*axis) : generateSpans();
  }

private:
  Launch generateSpans() {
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

  std::optional<Vec> accumulate(const Positions &positions) {
    if (!nest_.reduction)
      return std::nullopt;
    return reducesWithinVectors_ ? reduceWithinVectors(k_, nest_, positions, width_)
                                 : reduceAcrossVectors(k_, nest_, positions);
  }

  /// The axis that memory follows, if the rows would have to be gathered.
  std::optional<size_t> transposedAxis() const {
    if (nest_.reduction || k_.target().isMicrocontroller || !gathersAlong(nest_.result, rowAxis_))
      return std::nullopt;
    for (size_t axis = 0; axis < rowAxis_; ++axis)
      if (readsContiguously(nest_.result, axis) && !gathersAlong(nest_.result, axis))
        return axis;
    return std::nullopt;
  }

  /// Computes squares with vectors along `axis`, and transposes them in registers. A strip is the
  /// squares that cover a few whole rows, and a task is a run of strips.
  Launch generateSquares(size_t axis) {
    int side = k_.target().vectorBytes / 4;
    int64_t height = nest_.extents[axis];
    Shape grid(nest_.extents.begin(), nest_.extents.end() - 1);
    grid[axis] = ceilDiv(height, side);
    int64_t strips = product(grid);
    int64_t stripsPerTask = ceilDiv(elementsPerTask, side * nest_.extents.back());

    Int firstStrip = k_.task() * stripsPerTask;
    k_.loop(firstStrip, k_.min(firstStrip + stripsPerTask, strips), 1, [&](Int strip) {
      Positions corner{unflatten(strip, grid), axis, side};
      Int top = corner.coordinates[axis] = corner.coordinates[axis] * side;
      corner.coordinates.emplace_back(0);
      auto emitStrip = [&](int lanes) {
        corner.lanes = lanes;
        forEachVector(k_, nest_.extents.back(), side, [&](Int column, int columns) {
          corner.coordinates.back() = column;
          emitSquare(corner, columns);
        });
      };
      auto rest = static_cast<int>(height % side);
      if (rest == 0 || height < side)
        return emitStrip(rest == 0 ? side : rest);
      k_.when(k_.less(top, height - rest), [&] { emitStrip(side); }, [&] { emitStrip(rest); });
    });
    return {.tasks = ceilDiv(strips, stripsPerTask), .method = "squares"};
  }

  void emitSquare(const Positions &corner, int columns) {
    ElemKind kind = nest_.result.back().kind;
    std::vector<Vec> vectors;
    for (int column = 0; column < columns; ++column) {
      Positions positions = corner;
      positions.coordinates.back() = corner.coordinates.back() + column;
      vectors.push_back(toMemory(evaluate(k_, nest_.result, positions), kind));
    }
    Affine address = nest_.resultAddress.value_or(Affine{0, stridesOf(nest_.extents)});
    int64_t pitch = address.strides[corner.axis];
    Pointer first = k_.argument(nest_.resultArgument) + corner.at(address) * byteSize(kind);
    if (pitch == columns && columns <= 4) // Such as the colours of an image.
      return k_.store(first, interleaveLanes(vectors));
    for (int64_t row = 0; Vec values : transpose(vectors))
      k_.store(first + row++ * pitch * byteSize(kind), values);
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
