// The method that takes every convolution and matmul: each output is summed from its window.
#pragma once

#include "CPU/Conv/Providers.h"
#include "CPU/Emitter.h"
#include "Lowering/Fusion.h"

namespace ingot::cpu {

Value lowerDirect(const Layer &layer);
Launch generateDirect(Emitter &k, const Group &group, const Tiling &tiling);

} // namespace ingot::cpu
