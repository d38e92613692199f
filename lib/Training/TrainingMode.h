// The layers that behave otherwise in training.
#pragma once

#include "IR/Graph.h"

#include <set>

namespace ingot {

/// The names of the `parameters` that a BatchNorm has as its mean and its variance.
std::set<std::string> findStatistics(const Function &model,
                                     const std::set<std::string> &parameters);

/// Gives Dropout its masks, from `seed` and from the inputs for the step and the stage. A BatchNorm
/// whose mean and variance are inputs named in `statistics` takes the batch's, and outputs of those
/// names follow them.
Function enterTrainingMode(const Function &function, const std::set<std::string> &statistics,
                           uint64_t seed);

/// The input of that name, which `graph` must have.
Value inputNamed(const Graph &graph, std::string_view name);

} // namespace ingot
