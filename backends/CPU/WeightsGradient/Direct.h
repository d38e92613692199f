#pragma once

#include "CPU/WeightsGradient/ProductPlan.h"

namespace ingot::cpu {

/// Multiplies the gradient by the windows of x, unfolded into columns.
struct DirectGradientPlan : ProductPlan {
  DirectGradientPlan(const Layer &layer, std::shared_ptr<const Multiplier> multiplier);

  /// If set, it does the multiplier's work. It gets x, the gradient and the sums, the number of
  /// positions, and whether it adds to the sums.
  std::shared_ptr<const LibraryRoutine> routine;

  /// Of the three matrices.
  int64_t xPitch() const;
  int64_t gradientPitch() const;
  int64_t sumsPitch() const { return pitchFor(extents().outputs, extents().columns); }

  Value lower(const Layer &layer) const;
  Candidate asCandidate(std::string name) const;
};

} // namespace ingot::cpu
