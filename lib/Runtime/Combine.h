#pragma once

#include "Runtime/Transfer.h"

namespace ingot {

/// Combines `count` elements of the sources, in their order, and stores them in every target. A
/// target may be one of the sources. f16 and bf16 are combined in f32.
void combine(Transfer::Combiner combiner, ElemKind kind, int64_t count,
             std::span<const std::byte *const> sources, std::span<std::byte *const> targets);

} // namespace ingot
