#pragma once

#include "CPU/WeightsGradient/Multiplier.h"
#include "CPU/WeightsGradient/TaskGrid.h"

namespace ingot::cpu {

/// How a method runs that prepares each block as matrices for a multiplier: one pair of them, or
/// one for each point of a transform.
struct ProductPlan {
  /// The geometries of the operands' windows.
  ConvProblem x, gradient;
  std::shared_ptr<const Multiplier> multiplier;
  int64_t points = 1;
  /// The columns are [these][the task's inputs].
  int64_t columnsPerInput = 1;
  TaskGrid grid = {};
  double cycles = 0;

  Multiplier::Extents extents() const;
  /// Of a column or an output in a prepared row, and of a sum.
  int64_t wordBytes() const { return byteSize(x.sumKind()); }
  int64_t rowsPerBlock() const {
    return grid.positionsPerBlock / multiplier->format.positionsPerRow;
  }
  /// The positions that the multiplier takes for a block of so many.
  Int filledUp(Int positions) const;
  /// Of a task.
  int64_t sumBytes() const;
  /// For a matrix of so many rows and words.
  int64_t pitchFor(int64_t rows, int64_t words) const;

  /// Sets the grid and the estimate to the best that there are. `toPrepare` estimates the cycles
  /// for one position of a plan.
  void chooseGrid(const ConvProblem &problem, const Target &target, int64_t mostPositions,
                  FunctionRef<double(const ProductPlan &)> toPrepare);
};

} // namespace ingot::cpu
