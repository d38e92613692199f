// Nothing computes on complex64 itself, but on "pairs": the same bytes as f32, with the real and
// the imaginary part along a last axis of extent 2.
#pragma once

#include "ingot/Tensor.h"

namespace ingot {

/// The type of the pairs for complex numbers of this shape.
Type pairsFor(Shape shape);

/// complex64[...] as f32[..., 2], or the other way. Throws for any other type.
Type reinterpret(const Type &type);
/// Shares the elements.
Tensor reinterpret(const Tensor &tensor);

/// The pairs of a complex tensor, and any other as it is.
Tensor asReal(const Tensor &tensor);

} // namespace ingot
