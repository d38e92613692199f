// The files of one checkpoint. docs/formats.md describes them.
#pragma once

#include "Support/FunctionRef.h"
#include "ingot/Training.h"

#include <filesystem>

namespace ingot {

/// What the checkpoints of one run have in common. The types are in the model's order of axes.
struct CheckpointContents {
  Optimizer optimizer = Optimizer::Adagrad;
  std::map<std::string, Type> parameters, optimizerState;
};

struct Checkpoint {
  int64_t step = 0;
  /// Views of the files.
  std::map<std::string, Tensor> tensors;
};

/// It holds one tensor at a time, and throws if one is not finite.
void writeCheckpoint(const std::filesystem::path &folder, const CheckpointContents &contents,
                     int64_t step, FunctionRef<Tensor(const std::string &)> tensorNamed);

/// Throws unless the checkpoint is undamaged, and has exactly these contents.
Checkpoint readCheckpoint(const std::filesystem::path &folder, const CheckpointContents &contents);

std::string_view toString(Optimizer optimizer);

} // namespace ingot
