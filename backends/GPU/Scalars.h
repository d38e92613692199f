// Arithmetic on single elements, by Ingot's rules. Operands are names, or in parentheses.
#pragma once

#include "GPU/Writer.h"
#include "Ops/Elementwise.h"

namespace ingot::gpu {

/// The C type that holds a value of `kind` inside a kernel: f16 and bf16 are floats.
std::string_view typeOf(ElemKind kind);

/// `number`, converted to `kind`.
Text literal(ElemKind kind, double number);

/// For operands of `kind`. A unary opcode ignores `b`. Select and Cast are not among them.
Text applyOpcode(Opcode opcode, ElemKind kind, const Text &a, const Text &b);

Text convertValue(const Text &value, ElemKind from, ElemKind to);

} // namespace ingot::gpu
