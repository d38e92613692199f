#pragma once

#include "CPU/Emitter.h"
#include "Ops/Elementwise.h"

namespace ingot::cpu {

/// `applyOpcode` on vectors, for any opcode but Select and Cast. It is all inline: a kernel imports
/// nothing.
Vec emitOpcode(Opcode opcode, Vec a, Vec b);

} // namespace ingot::cpu
