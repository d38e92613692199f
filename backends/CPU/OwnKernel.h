#pragma once

#include "CPU/Emitter.h"
#include "Lowering/Fusion.h"
#include "Runtime/CpuKernel.h"

namespace ingot::cpu {

/// An operator of this backend that generates the kernel of the group that it anchors.
struct OwnKernel : Op {
  virtual Launch generate(Emitter &k, const Group &group) const = 0;
};

} // namespace ingot::cpu
