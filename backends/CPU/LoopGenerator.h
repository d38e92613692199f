#pragma once

#include "CPU/Emitter.h"
#include "Lowering/LoopNest.h"
#include "Runtime/CpuKernel.h"

namespace ingot::cpu {

/// Schedules a loop nest into tasks and vectors, and emits it.
Launch generateLoops(Emitter &k, LoopNest nest);

} // namespace ingot::cpu
