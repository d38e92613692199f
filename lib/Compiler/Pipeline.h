// Cuts the sequence of a program's steps into stages.
#pragma once

#include "Compiler/StepCosts.h"

namespace ingot {

/// Takes as few stages as fit, or if `parts` is not 0, one on each of so many sites. The slowest
/// stage is as fast as it can be, and of the cuts that nearly keep it so, the smallest are taken.
/// Nothing if no plan is found.
std::optional<Plan> planPipeline(const ProgramSlicer &slicer, std::span<const Site> sites,
                                 size_t parts, unsigned replicas);

} // namespace ingot
