#pragma once

#include "TrainBench/Options.h"

namespace ingot {

/// Plans, compiles, resumes, and then takes the steps with their checkpoints and evaluations.
void runTraining(const RunOptions &options);

} // namespace ingot
