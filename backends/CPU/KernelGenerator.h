#pragma once

#include "CPU/Emitter.h"
#include "Lowering/Fusion.h"
#include "Runtime/CpuKernel.h"

namespace ingot::cpu {

/// Emits the kernel of any group that the CPU backend has lowered.
Launch generateKernel(Emitter &k, const Group &group);

} // namespace ingot::cpu
