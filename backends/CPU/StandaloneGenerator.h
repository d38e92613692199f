#pragma once

#include "CPU/CpuKernel.h"
#include "CPU/Emitter.h"
#include "Lowering/Fusion.h"

namespace ingot::cpu {

/// Emits the kernel of a Standalone operator.
Launch generateStandalone(Emitter &k, const Group &group);

} // namespace ingot::cpu
