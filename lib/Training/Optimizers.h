// The optimizers, by PyTorch's formulas, with its defaults and its names for their state.
#pragma once

#include "IR/Graph.h"
#include "Support/FunctionRef.h"
#include "ingot/Training.h"

namespace ingot {

/// What the update of one parameter is made from.
struct Descent {
  Value parameter, gradient;
  /// Scalars. The steps count from 0.
  Value learningRate, step;
  /// Makes a variable like the parameter, at first zero, and returns what `next` makes of it.
  FunctionRef<Value(std::string_view name, FunctionRef<Value(Value)> next)> advance;
};

/// Appends the parameter's next value.
Value updatedParameter(const TrainingConfig &config, Descent descent);

/// Throws if a setting of the optimizer's makes no sense.
void checkOptimizer(const TrainingConfig &config);

} // namespace ingot
