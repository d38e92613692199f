#pragma once

#include "TrainBench/Options.h"

namespace ingot {

/// Removes the shared flags that training has no use for, before the command line is parsed.
void removeFlagsForInference();

RunOptions readRunFlags();

} // namespace ingot
