#pragma once

#include "CPU/Conv/PackedConv.h"
#include "CPU/Emitter.h"
#include "Lowering/Fusion.h"

namespace ingot::cpu {

/// Emits the kernel of a group whose anchor is a PackedConv: staging, sums and epilogue.
Launch generateConv(Emitter &k, const Group &group);

} // namespace ingot::cpu
