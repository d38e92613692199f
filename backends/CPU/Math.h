#pragma once

#include "CPU/Emitter.h"
#include "Ops/Elementwise.h"

namespace ingot::cpu {

/// `applyOpcode` on vectors, for any opcode but Cast. It is all inline: a kernel imports nothing.
Vec emitOpcode(Opcode opcode, Vec a, Vec b);

/// a * b + c, with one rounding where the processor can.
Vec multiplyAdd(Vec a, Vec b, Vec c);

} // namespace ingot::cpu
