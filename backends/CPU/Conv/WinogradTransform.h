// Winograd's minimal filtering along one axis, after Lavin and Gray's "Fast Algorithms for
// Convolutional Neural Networks". The window and the weights are evaluated as polynomials at a few
// points: zero, pairs of opposite numbers, and infinity. `outputs` results then take one
// multiplication at each point, not `outputs * taps`.
#pragma once

#include "CPU/Emitter.h"

#include <array>

namespace ingot::cpu {

class WinogradAxis {
public:
  /// The number of points is 1 or even. Integers need whole points, and have at most 6.
  WinogradAxis(int outputs, int taps, bool isInteger);

  int outputs() const { return outputs_; }
  int taps() const { return taps_; }
  int points() const { return outputs_ + taps_ - 1; }

  /// Integer weights are scaled up to stay whole, and so the results are this many times too large.
  int scale() const { return scale_; }
  /// What one tap adds to the weight at one point.
  double weightFactor(int point, int tap) const;

  /// From a window to its values at the points, and from the sums at the points to the results.
  std::vector<Vec> transformInput(std::span<const Vec> window) const;
  std::vector<Vec> transformSums(std::span<const Vec> sums) const;
  /// From the taps to the weights at the points, in floats.
  std::vector<Vec> transformWeights(std::span<const Vec> taps) const;

  /// The transposes of the last two, in floats: from the gradient of the results to that of the
  /// sums, and from the gradient of the weights at the points to that of the taps.
  std::vector<Vec> transposeSums(std::span<const Vec> results) const;
  std::vector<Vec> transposeWeights(std::span<const Vec> weights) const;

private:
  /// The coefficients, in x², of the product of (x² - p²) over all pairs but one.
  std::vector<double> productWithout(size_t pair) const;
  /// What the weight at a finite point is divided by.
  double divisor(int point) const;
  double valueOf(int point) const;

  int outputs_, taps_;
  /// The positive one of each pair.
  std::vector<double> pairs_;
  int scale_ = 1;
};

using AxisTransform = std::vector<Vec> (WinogradAxis::*)(std::span<const Vec>) const;

/// Transforms so many rows and columns, down the columns and then along the rows. `load` gets a row
/// and a column, and `store` the row-major position of a result.
void transformPlane(const WinogradAxis &vertical, const WinogradAxis &horizontal,
                    AxisTransform along, std::array<int, 2> extents,
                    FunctionRef<Vec(int, int)> load, FunctionRef<void(int64_t, Vec)> store);

} // namespace ingot::cpu
