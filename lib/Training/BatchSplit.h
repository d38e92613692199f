// How the devices of a job share a batch.
#pragma once

#include "Compiler/MeshRunner.h"
#include "ingot/Training.h"

namespace ingot {

/// `count` in whole parts of at least 1, as nearly in these proportions as can be.
std::vector<int64_t> divideRows(int64_t count, const std::vector<double> &proportions);

struct BatchSplit {
  /// Without its functions and variables.
  MeshJob job;
  /// This process's part of a batch, and the inputs that hold it.
  Trainer::Rows rows;
  std::vector<Port> inputs;
};

/// Splits the first axis of `model`'s inputs over a mesh of one axis. Scalars stay whole.
BatchSplit splitBatch(const Function &model, const TrainingConfig &config);

} // namespace ingot
