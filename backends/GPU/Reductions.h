#pragma once

#include "GPU/Target.h"
#include "Lowering/LoopNest.h"

namespace ingot::gpu {

/// For a nest with parallel and reduced axes. The order of combination depends only on the nest
/// and the target.
Candidate generateReduction(const Target &target, const LoopNest &nest,
                            std::span<const Type> arguments);

} // namespace ingot::gpu
