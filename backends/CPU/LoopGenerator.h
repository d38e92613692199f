#pragma once

#include "CPU/CpuKernel.h"
#include "CPU/Emitter.h"
#include "Lowering/LoopNest.h"

namespace ingot::cpu {

/// Schedules a loop nest into tasks and vectors, and emits it.
Launch generateLoops(Emitter &k, LoopNest nest);

} // namespace ingot::cpu
