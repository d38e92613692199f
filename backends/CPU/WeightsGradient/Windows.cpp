#include "CPU/WeightsGradient/Windows.h"

#include "CPU/Expressions.h"
#include "Support/Arithmetic.h"
#include "Support/Memory.h"

#include <algorithm>
#include <utility>

namespace ingot::cpu {
namespace {

constexpr int64_t offsetBytes = sizeof(int64_t);

bool isPaddedAlong(const ConvProblem &geometry, size_t axis) {
  return geometry.window.padsBefore[axis] > 0 || geometry.window.padsAfter[axis] > 0;
}

} // namespace

ConvProblem gradientInPatches(const ConvProblem &problem, const Shape &patch) {
  size_t rank = patch.size();
  ConvProblem patches = problem;
  patches.input = problem.output;
  patches.size = patch;
  patches.window = {patch, Shape(rank), Shape(rank), Shape(rank, 1)};
  patches.inputsPerGroup = problem.outputsPerGroup;
  for (size_t axis = 0; axis < rank; ++axis) {
    patches.output[axis] = ceilDiv(problem.output[axis], patch[axis]);
    patches.window.padsAfter[axis] = patches.output[axis] * patch[axis] - problem.output[axis];
  }
  return patches;
}

ConvProblem gradientInPixels(const ConvProblem &problem) {
  Shape line = {problem.images * problem.pixelsPerImage()};
  return {.kind = problem.kind,
          .input = line,
          .output = line,
          .groups = problem.groups,
          .inputsPerGroup = problem.outputsPerGroup};
}

Windows::Windows(ConvProblem geometry, Pointer data, Pointer zeros)
    : k_(*data.emitter), geometry_(std::move(geometry)), data_(data), zeros_(zeros) {}

std::vector<Int> Windows::originOf(Int position) const {
  Shape extents = geometry_.output;
  if (geometry_.images > 1)
    extents.insert(extents.begin(), geometry_.images);
  std::vector<Int> origin = unflatten(position, extents);
  if (geometry_.images == 1)
    origin.insert(origin.begin(), 0);
  const Window &window = geometry_.window;
  for (size_t axis = 0; axis < geometry_.size.size(); ++axis)
    origin[axis + 1] = origin[axis + 1] * window.strides[axis] - window.padsBefore[axis];
  return origin;
}

Int Windows::offsetOf(Int position, Int channel) const {
  std::vector<Int> origin = originOf(position);
  Int pixel = origin[0];
  for (size_t axis = 0; axis < geometry_.size.size(); ++axis)
    pixel = pixel * geometry_.input[axis] + origin[axis + 1];
  return pixel * pixelBytes() + channel * byteSize(geometry_.kind);
}

Int Windows::offsetOf(std::span<const Int> tap) const {
  Index strides = stridesOf(geometry_.input);
  Int offset = 0;
  for (size_t axis = 0; axis < tap.size(); ++axis)
    offset = offset + tap[axis] * (geometry_.window.dilations[axis] * strides[axis] * pixelBytes());
  return offset;
}

Windows::Place Windows::at(Int position, Int channel) const {
  std::vector<Int> origin = originOf(position);
  origin.erase(origin.begin());
  return {origin, data_ + offsetOf(position, channel),
          k_.less(position, geometry_.images * geometry_.pixelsPerImage())};
}

Condition Windows::isInside(const Place &place, std::span<const Int> tap) const {
  Condition all = place.exists;
  for (size_t axis = 0; axis < tap.size(); ++axis)
    if (isPaddedAlong(geometry_, axis))
      all =
          k_.both(all, k_.within(place.origin[axis] + tap[axis] * geometry_.window.dilations[axis],
                                 geometry_.input[axis]));
  return all;
}

Condition Windows::isAllInside(const Place &place) const {
  std::vector<Int> first(geometry_.size.size(), 0);
  std::vector<Int> last;
  for (int64_t size : geometry_.size)
    last.emplace_back(size - 1);
  Condition hasFirst = isInside(place, first);
  return k_.both(hasFirst, isInside(place, last));
}

void Windows::forEachTap(FunctionRef<void(const std::vector<Int> &, Int)> body,
                         const std::vector<Int> &outer, Int number) const {
  if (outer.size() == geometry_.size.size())
    return body(outer, number);
  int64_t size = geometry_.size[outer.size()];
  k_.loop(size, [&](Int index) {
    std::vector<Int> inner = outer;
    inner.push_back(index);
    forEachTap(body, inner, number * size + index);
  });
}

Pointer Windows::source(const Place &place, std::span<const Int> tap) const {
  return k_.select(isInside(place, tap), place.first + offsetOf(tap), zeros_);
}

Lookahead::Lookahead(const Windows &windows, int64_t positions, int64_t channels)
    : windows_(windows), positions_(positions) {
  const ConvProblem &geometry = windows.geometry();
  for (size_t axis = 0; axis < geometry.size.size(); ++axis)
    newTaps_.push_back(std::min(geometry.size[axis], geometry.window.strides[axis]));
  if (channels == geometry.inputChannels() && geometry.window.dilations.back() == 1)
    channels *= std::exchange(newTaps_.back(), 1);
  lines_ = ceilDiv(channels * byteSize(geometry.kind), cacheLineBytes);
}

int64_t Lookahead::scratchBytes() const {
  return windows_.geometry().isPointwise() ? 0 : positions_ * product(newTaps_) * offsetBytes;
}

// Padding needs no care: past the end of a row lies the start of the next, which is due as well.
void Lookahead::aim(Pointer scratch, Int firstPosition, Int channel) {
  Emitter &k = *scratch.emitter;
  const ConvProblem &geometry = windows_.geometry();
  if (geometry.isPointwise()) {
    target_ = windows_.data() +
              (firstPosition * windows_.pixelBytes() + channel * byteSize(geometry.kind));
    return;
  }
  target_ = scratch;
  std::vector<Int> firstNew;
  for (size_t axis = 0; axis < newTaps_.size(); ++axis)
    firstNew.emplace_back(
        std::max<int64_t>(0, geometry.size[axis] - geometry.window.strides[axis]));
  int64_t runs = product(newTaps_);
  k.loop(positions_, [&](Int index) {
    Int first = windows_.offsetOf(firstPosition + index, channel) + windows_.offsetOf(firstNew);
    k.loop(runs, [&](Int run) {
      k.store(scratch + (index * runs + run) * offsetBytes,
              k.asVector(first + windows_.offsetOf(unflatten(run, newTaps_))));
    });
  });
}

void Lookahead::prefetch(Int round, int64_t rounds) const {
  constexpr int64_t mostAtOnce = 32;
  Emitter &k = *target_->emitter;
  int64_t runs = positions_ * product(newTaps_);
  int64_t share = std::min(mostAtOnce, ceilDiv(runs * lines_, rounds));
  // A piece is a whole run or an equal part of one.
  int64_t piecesPerRun = std::max<int64_t>(1, lines_ / share);
  int64_t pieceLines = ceilDiv(lines_, piecesPerRun);
  int64_t piecesPerRound = ceilDiv(share, pieceLines);
  for (int64_t index = 0; index < piecesPerRound; ++index) {
    Int piece = k.min(round * piecesPerRound + index, runs * piecesPerRun - 1);
    Int run = piece / piecesPerRun;
    Pointer start =
        windows_.geometry().isPointwise()
            ? *target_ + run * windows_.pixelBytes()
            : windows_.data() + k.asInt(k.load(*target_ + run * offsetBytes, ElemKind::I64, 1));
    start = start + piece % piecesPerRun * (pieceLines * cacheLineBytes);
    for (int64_t line = 0; line < pieceLines; ++line)
      k.prefetch(start + line * cacheLineBytes);
  }
}

} // namespace ingot::cpu
