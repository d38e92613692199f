// A model's training step, as functions for one device.
#pragma once

#include "ingot/Training.h"

namespace ingot {

struct StepVariable {
  enum class Role : uint8_t {
    /// The model's own: a parameter, or one of BatchNorm's statistics.
    Parameter,
    OptimizerState,
    /// The gradients of the stages so far. It is zero between two steps.
    Accumulator,
  };

  std::string name;
  Role role = Role::Parameter;
  /// As the functions see it.
  Type type;
  /// Its axis i is axis `permutation[i]` of the tensor in the model and in checkpoints.
  Shape permutation;
  /// In the model's order of axes. Unset: zeros.
  std::optional<Tensor> initial;
};

/// A variable is an input of the functions that read it, and an output of those that change it.
struct TrainingStep {
  /// Scalar inputs beside the model's: an f32, and an i64 each, which count from 0.
  static constexpr const char *learningRate = "ingot/learning_rate";
  static constexpr const char *stepNumber = "ingot/step";
  static constexpr const char *stageNumber = "ingot/stage";

  /// Both have those three inputs, and the model's scalar outputs in f32. The first, if there are
  /// several stages, runs for all but the last.
  std::optional<Function> accumulate;
  Function update;
  std::vector<StepVariable> variables;
};

/// Of `config` it uses the optimizer's settings, the seed, the stages and the precision. A complex
/// parameter becomes a variable of pairs.
TrainingStep buildStep(const Function &source, const TrainingConfig &config);

} // namespace ingot
