#include "Ops/ConvTranspose.h"

#include "Ops/Arrays.h"
#include "Support/Arithmetic.h"

#include <numeric>

namespace ingot {
namespace {

Shape chained(std::initializer_list<Shape> parts) {
  Shape whole;
  for (const Shape &part : parts)
    whole.insert(whole.end(), part.begin(), part.end());
  return whole;
}

/// Replaces `count` axes, from `axis` on, by axes of the given extents.
Value regroup(Value x, int64_t axis, int64_t count, const Shape &extents) {
  Shape shape = x.shape();
  auto place = shape.erase(shape.begin() + axis, shape.begin() + axis + count);
  shape.insert(place, extents.begin(), extents.end());
  return reshape(x, shape);
}

/// From [channels, outputs / groups, kernel...] to the weights of a convolution whose outputs are
/// [groups, strides..., outputs / groups].
Value weightsByPhase(Value weights, const Shape &strides, int64_t groups) {
  Shape phaseAxes, tapAxes, taps;
  weights = regroup(weights, 0, 1, {groups, extent(weights, 0) / groups});
  int64_t axis = 3;
  for (int64_t stride : strides) {
    int64_t size = extent(weights, axis);
    taps.push_back(ceilDiv(size, stride));
    weights = padAxis(weights, axis, 0, taps.back() * stride - size);
    weights = flip(regroup(weights, axis, 1, {taps.back(), stride}), axis);
    tapAxes.push_back(axis++);
    phaseAxes.push_back(axis++);
  }
  int64_t outputs = groups * product(strides) * extent(weights, 2);
  return reshape(transpose(weights, chained({{0}, phaseAxes, {2}, tapAxes, {1}})),
                 chained({{outputs}, taps, {extent(weights, 1)}}));
}

/// Moves the phases that `weightsByPhase` left among the channels to their places in the image.
Value interleavePhases(Value y, const Shape &strides, int64_t groups) {
  int64_t axes = std::ssize(strides);
  int64_t outputs = extent(y, -1) / product(strides);
  Shape order = {0};
  Shape shape = {extent(y, 0)};
  for (int64_t axis = 0; axis < axes; ++axis) {
    order.insert(order.end(), {1 + axis, axes + 2 + axis});
    shape.push_back(extent(y, 1 + axis) * strides[axis]);
  }
  y = regroup(y, axes + 1, 1, chained({{groups}, strides, {outputs / groups}}));
  return reshape(transpose(y, chained({order, {axes + 1, 2 * axes + 2}})),
                 chained({shape, {outputs}}));
}

/// The weights with inputs and outputs exchanged within each group.
Value swapChannels(Value weights, int64_t groups) {
  auto rank = static_cast<int64_t>(weights.rank());
  if (groups == 1)
    return transpose(weights, chained({{rank - 1}, axisRange(1, rank - 1), {0}}));
  int64_t channels = groups * extent(weights, -1);
  weights = regroup(weights, 0, 1, {groups, extent(weights, 0) / groups});
  return regroup(transpose(weights, chained({{0, rank}, axisRange(2, rank), {1}})), 0, 2,
                 {channels});
}

/// Joins equal parts along `axis`. Those that are unset are zeros, and so is an unset result.
Value joinOrZeros(const Values &parts, int64_t axis) {
  Values present;
  int64_t missing = 0;
  int64_t length = 0;
  for (Value part : parts) {
    if (!part) {
      ++missing;
      continue;
    }
    length = extent(part, axis);
    present.push_back(padAxis(part, axis, std::exchange(missing, 0) * length, 0));
  }
  if (present.empty())
    return {};
  present.back() = padAxis(present.back(), axis, 0, missing * length);
  return concat(present, axis);
}

/// One Conv for each phase that any tap reaches.
struct PhaseConvs {
  Value x, weights;
  const Window &window;
  int64_t groups;
  const Shape &size;

  Value convolve(const Index &phase) const {
    Value image = x;
    Value taps = weights;
    Window own;
    for (int64_t axis = 0; axis < std::ssize(size); ++axis) {
      int64_t stride = window.strides[axis];
      int64_t dilation = window.dilations[axis];
      auto distanceOf = [&](int64_t tap) {
        return phase[axis] + window.padsBefore[axis] - tap * dilation;
      };
      int64_t last = extent(weights, axis + 1) - 1;
      while (last >= 0 && distanceOf(last) % stride != 0)
        --last;
      if (last < 0)
        return {};
      int64_t common = std::gcd(stride, dilation);
      int64_t count = last / (stride / common) + 1;
      taps = slice(taps, axis + 1, last, count, -stride / common);
      own.dilations.push_back(dilation / common);
      int64_t first = distanceOf(last) / stride;
      int64_t end = first + ceilDiv(size[axis], stride) + (count - 1) * own.dilations.back();
      padOrCut(image, own, -first, end - extent(x, axis + 1));
    }
    return builderOf(x).conv(image, swapChannels(taps, groups), own, groups);
  }

  /// All that begin with `phase`. Joining an axis's phases along the next axis interleaves them.
  Value joined(Index phase) const {
    size_t axis = phase.size();
    if (axis == size.size())
      return convolve(phase);
    Values parts;
    for (phase.push_back(0); phase.back() < window.strides[axis]; ++phase.back())
      parts.push_back(joined(phase));
    return joinOrZeros(parts, static_cast<int64_t>(axis) + 2);
  }
};

} // namespace

Value convTransposeAtOnce(Value x, Value weights, const Window &window, int64_t groups,
                          const Shape &size) {
  Window own;
  Shape starts = window.padsBefore;
  for (int64_t axis = 0; axis < std::ssize(size); ++axis) {
    int64_t stride = window.strides[axis];
    int64_t dilation = window.dilations[axis];
    int64_t reach = (extent(weights, axis + 2) - 1) * dilation + 1;
    if (stride > 1)
      weights = spread(weights, axis + 2, dilation);
    own.dilations.push_back(stride > 1 ? 1 : dilation);

    // Less padding saves computing what would be cropped.
    int64_t overlap = ceilDiv(reach, stride) - 1;
    int64_t skipped = std::min(starts[axis] / stride, overlap);
    starts[axis] -= skipped * stride;
    int64_t needed = ceilDiv(starts[axis] + size[axis], stride);
    own.padsBefore.push_back(overlap - skipped);
    own.padsAfter.push_back(std::max<int64_t>(needed + skipped - extent(x, axis + 1), 0));
  }
  Value y = builderOf(x).conv(x, weightsByPhase(weights, window.strides, groups), own, groups);
  y = interleavePhases(y, window.strides, groups);
  for (int64_t axis = 0; axis < std::ssize(size); ++axis)
    y = slice(y, axis + 1, starts[axis], size[axis]);
  return y;
}

Value convTranspose(Value x, Value weights, const Window &window, int64_t groups,
                    const Shape &size) {
  bool hasEqualPhases = product(window.strides) > 1;
  for (int64_t axis = 0; axis < std::ssize(size); ++axis)
    hasEqualPhases &=
        window.dilations[axis] == 1 && extent(weights, axis + 1) % window.strides[axis] == 0;
  if (hasEqualPhases)
    return convTransposeAtOnce(x, channelsFirst(weights), window, groups, size);
  return mergePhases(PhaseConvs{x, weights, window, groups, size}.joined({}), window.strides, size);
}

Value spread(Value x, int64_t axis, int64_t distance) {
  if (distance == 1)
    return x;
  Value spaced = padAxis(unsqueeze(x, axis + 1), axis + 1, 0, distance - 1);
  return padAxis(regroup(spaced, axis, 2, {extent(x, axis) * distance}), axis, 0, 1 - distance);
}

Value mergePhases(Value phases, const Shape &strides, const Shape &size) {
  Shape shape = {extent(phases, 0)};
  for (size_t axis = 0; axis < size.size(); ++axis)
    shape.push_back(ceilDiv(size[axis], strides[axis]) * strides[axis]);
  shape.push_back(product(std::span(phases.shape()).subspan(1)) /
                  product(std::span(shape).subspan(1)));
  Value image = reshape(phases, shape);
  for (int64_t axis = 0; axis < std::ssize(size); ++axis)
    image = slice(image, axis + 1, 0, size[axis]);
  return image;
}

void padOrCut(Value &x, Window &window, int64_t before, int64_t after) {
  bool cuts = before < 0 || after < 0;
  if (cuts)
    x = padAxis(x, std::ssize(window.padsBefore) + 1, before, after);
  window.padsBefore.push_back(cuts ? 0 : before);
  window.padsAfter.push_back(cuts ? 0 : after);
}

} // namespace ingot
