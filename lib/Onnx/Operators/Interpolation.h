// Reading an image between its pixels, at positions that are only known at run time.
#pragma once

#include "Ops/Arrays.h"

namespace ingot::onnx {

enum class Filter { Nearest, Linear, Cubic };

constexpr double usualCubicCoefficient = -0.75;

/// Keys' cubic kernel, for distances up to 1 and from 1 to 2. `Number` is double or Value.
template <typename Number>
Number innerCubicWeight(Number distance, double coefficient) {
  return (distance * (coefficient + 2) - (coefficient + 3)) * distance * distance + 1;
}
template <typename Number>
Number outerCubicWeight(Number distance, double coefficient) {
  return (((distance - 5) * distance + 8) * distance - 4) * coefficient;
}

/// One of the neighbours that a sample is made of, along one axis.
struct Neighbour {
  /// A whole number, in a float kind.
  Value position;
  /// Unset for the only neighbour.
  Value weight;
};
using Neighbours = std::vector<Neighbour>;

Neighbours neighboursOf(Value position, Filter filter);

/// Samples `images`, which are [batch, spatial..., channels] and zero outside. `image`, of i64,
/// and the neighbours along each spatial axis broadcast to one shape; the result is that shape and
/// the channels. `combiner` joins the weighted pixels.
Value interpolate(Value images, Value image, const std::vector<Neighbours> &axes,
                  Opcode combiner = Opcode::Add);

} // namespace ingot::onnx
