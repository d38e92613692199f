#pragma once

#include "GPU/StandIn/Kernel/Machine.h"

namespace ingot::standin {

/// The kernel in what the stand-in NVRTC made. It stays loaded. Refuses any other image.
const KernelInfo &loadKernel(const void *image);

} // namespace ingot::standin
