#pragma once

#include "CPU/Emitter.h"
#include "Lowering/Fusion.h"
#include "Runtime/CpuKernel.h"

namespace ingot::cpu {

/// Emits the kernel of a Standalone operator.
Launch generateStandalone(Emitter &k, const Group &group);

} // namespace ingot::cpu
