#pragma once

#include "CPU/Emitter.h"
#include "Lowering/RowStages.h"
#include "Runtime/CpuKernel.h"

namespace ingot::cpu {

/// Emits the kernel of a group whose root is a RowStages.
Launch generateRows(Emitter &k, const Group &group);

} // namespace ingot::cpu
