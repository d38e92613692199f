#pragma once

#include "ingot/Graph.h"

namespace ingot {

/// A function of one input whose first axis is the batch, for another batch size. Throws if a value
/// that depends on the input has the batch anywhere else.
Function withBatchSize(const Function &function, int64_t batch);

} // namespace ingot
