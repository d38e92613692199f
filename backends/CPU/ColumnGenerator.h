#pragma once

#include "CPU/Emitter.h"
#include "Lowering/LoopNest.h"
#include "Runtime/CpuKernel.h"

namespace ingot::cpu {

/// For a nest with column sums and no reduction. A task takes the rows of one part.
Launch generateColumns(Emitter &k, LoopNest nest);

} // namespace ingot::cpu
