#pragma once

#include "CPU/WeightsGradient/TaskGrid.h"

namespace ingot::cpu {

/// For a library that knows the gradient of a convolution. A position is an image here, or a pixel
/// if the layer is pointwise. A task takes all inputs, and all groups.
struct WholeImages {
  explicit WholeImages(const ConvProblem &problem);

  TaskGrid grid;

  /// `routine` gets a block of x and the task's channels of the gradient, both dense and in f32,
  /// the task's sums in the order of the weights, the number of positions, and whether it adds to
  /// the sums.
  Value lower(const Layer &layer, std::shared_ptr<const LibraryRoutine> routine,
              int64_t scratchBytes) const;
};

} // namespace ingot::cpu
