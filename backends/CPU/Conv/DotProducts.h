// The instructions at the centre of a register tile, and the same in plain IR.
#pragma once

#include "CPU/Emitter.h"

namespace ingot::cpu {

/// Multiplies the i16 in `x` and `w`, and adds neighbours into i32.
Vec pairProducts(Vec x, Vec w);

/// Multiplies the u8 in `x` by the i8 in `w`, and adds neighbours into i16. That saturates.
Vec bytePairProducts(Vec x, Vec w);

/// Adds to each lane of `sum` the products of the numbers in that lane's word of `x` and `w`:
/// one integer, four bytes, two i16, or the bits of two bf16.
Vec addWordProducts(Vec sum, Vec x, Vec w);

} // namespace ingot::cpu
