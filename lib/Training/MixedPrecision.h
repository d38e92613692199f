#pragma once

#include "Transforms/Precision.h"

namespace ingot {

/// Runs convolutions and matmuls in bf16, and stores the activations between them so. Inputs and
/// outputs, sums, other arithmetic that rounds, and all behind the last product stay in f32.
Function useMixedPrecision(const Function &function, const NodeSelection &excluded);

} // namespace ingot
