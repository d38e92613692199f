#pragma once

#include "CPU/Conv/PointProducts.h"
#include "CPU/Conv/WinogradTransform.h"
#include "ingot/Tensor.h"

namespace ingot::cpu {

/// The sides that a patch may have along one axis.
std::vector<int> patchSides(const ConvProblem &problem, size_t axis);

/// How a layer with two spatial axes and stride 1 runs by Winograd's method.
struct WinogradPlan : PointPlan {
  WinogradPlan(const ConvProblem &problem, const Target &target, int patchHeight, int patchWidth);

  WinogradAxis vertical, horizontal;

  int scale() const { return vertical.scale() * horizontal.scale(); }

  /// Whether a task's channels are neighbours, in the input and in the result.
  bool isFeasible() const;
  /// Whether these canonical i8 weights leave the sums the bits that the scale takes.
  bool isExactFor(const Tensor &weights) const;

  /// Transforms canonical weights.
  void pack(const Tensor &weights, Tensor &packed) const;
};

} // namespace ingot::cpu
