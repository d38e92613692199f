// What the ranks of a job tell each other. All make the same calls; without MPI there is one.
#pragma once

#include "Support/FunctionRef.h"

#include <cstdint>

namespace ingot {

/// `runModelTool`, for a tool that mpirun may start. What all ranks would say is printed once.
int runToolOnRanks(int argc, char **argv, const char *overview, FunctionRef<void()> body);

double sumOverRanks(double number);
double mostOfRanks(double number);
int64_t mostBytesOfRanks(int64_t bytes);

} // namespace ingot
