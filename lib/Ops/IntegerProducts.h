// Exact products of 8-bit integers of either sign, less their zero points, as i32. All of them run
// on the u8 times i8 forms of Conv and MatMul.
#pragma once

#include "Ops/Arrays.h"

namespace ingot {

/// Stands for `integers - zeroPoint`. Both are u8, or both i8.
struct OffsetIntegers {
  Value integers;
  Value zeroPoint;
};

/// As Builder's conv. `x` has one zero point, and `weights` one or one for each output channel.
Value integerConv(OffsetIntegers x, OffsetIntegers weights, Window window, int64_t groups);

/// As Builder's matmul. A zero point broadcasts to its matrix, and is the same all along the sum.
Value integerMatMul(OffsetIntegers a, OffsetIntegers b);

} // namespace ingot
