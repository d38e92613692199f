#include "Onnx/Operators/Interpolation.h"

#include "Onnx/Call.h"
#include "Support/Arithmetic.h"

namespace ingot::onnx {
namespace {

/// One neighbour along each of the axes so far.
struct Corner {
  Value pixel;
  Value isInside;
  Value weight;
};

std::vector<Corner> extendCorners(const std::vector<Corner> &corners, const Neighbours &neighbours,
                                  int64_t length) {
  std::vector<Corner> extended;
  for (const auto &[position, weight] : neighbours) {
    Value isInside = greater(position, -1) & less(position, length); // Not so for NaN.
    Value index = cast(select(isInside, position, 0), ElemKind::I64);
    for (const Corner &corner : corners)
      extended.push_back({.pixel = corner.pixel * length + index,
                          .isInside = corner.isInside ? corner.isInside & isInside : isInside,
                          .weight = corner.weight ? corner.weight * weight : weight});
  }
  return extended;
}

} // namespace

Neighbours neighboursOf(Value position, Filter filter) {
  if (filter == Filter::Nearest)
    return {{.position = round(position)}};
  Value below = floor(position);
  Value fraction = position - below;
  if (filter == Filter::Linear)
    return {{below, 1 - fraction}, {below + 1, fraction}};
  return {{below - 1, outerCubicWeight(1 + fraction, usualCubicCoefficient)},
          {below, innerCubicWeight(fraction, usualCubicCoefficient)},
          {below + 1, innerCubicWeight(1 - fraction, usualCubicCoefficient)},
          {below + 2, outerCubicWeight(2 - fraction, usualCubicCoefficient)}};
}

Value interpolate(Value images, Value image, const std::vector<Neighbours> &axes, Opcode combiner) {
  if (axes.size() > 3) // The corners multiply with each axis.
    unsupported("sampling along more than 3 axes");
  std::vector<Corner> corners = {{.pixel = image}};
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    int64_t length = extent(images, axis + 1);
    require(length > 0, "cannot sample an empty image");
    corners = extendCorners(corners, axes[axis], length);
  }

  int64_t pixelCount = product(std::span(images.shape()).first(axes.size() + 1));
  Value pixels = reshape(images, {pixelCount, extent(images, -1)});
  Value result;
  for (const Corner &corner : corners) {
    Value term = gather(pixels, corner.pixel, 0);
    if (corner.weight)
      term = term * unsqueeze(corner.weight, -1);
    term = select(unsqueeze(corner.isInside, -1), term, 0);
    result = result ? apply(combiner, {result, term}) : term;
  }
  return result;
}

} // namespace ingot::onnx
