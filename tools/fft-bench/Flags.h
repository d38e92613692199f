#pragma once

#include "Common/ModelOptions.h"
#include "FftBench/Problem.h"

namespace ingot {

struct Options {
  ModelOptions shared;
  Problem problem;
  int64_t iterations = 0;
  bool plansOnly = false, verifies = false;
};

/// Before the command line is parsed.
void removeFlagsForModels();
Options readFlags();

} // namespace ingot
