// The gradients of a pool's operand, made of nodes that fuse into one kernel each.
#pragma once

#include "Ops/Pool.h"

namespace ingot {

/// For each element of a MaxPool's result, the number of the first tap of its window that holds it.
/// It is u8 if the window allows, and is all that the gradient needs of the forward pass.
Value winningTaps(const Pool &pool, Value x, Value result);

/// `size` holds the spatial extents of the pool's operand.
Value maxPoolGradient(const Pool &pool, Value gradient, Value winners, const Shape &size);
Value sumPoolGradient(const Pool &pool, Value gradient, const Shape &size);

} // namespace ingot
