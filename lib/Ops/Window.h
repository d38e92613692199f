// The geometry that convolutions and pools share. Their operand is [batch, spatial..., channels].
#pragma once

#include "Ops/Operator.h"
#include "Tensor/Indexing.h"

namespace ingot {

/// `shape` without its first and last axis.
Shape spatialPart(const Shape &shape);

/// `window` with the lists that were left empty filled in for `operand`.
Window withDefaults(Window window, const Type &operand);

Attributes attributesOf(Window &window);

/// The shape of the result when a window of `size` slides over `x`. Throws if it does not fit.
Shape windowedShape(const Type &x, const Shape &size, const Window &window, int64_t channels);

constexpr int64_t inPadding = -1;

/// The pixels of `x` under the window of one pixel of the result, in row-major order of the
/// window. Pixels are numbered across the batch; those outside `x` are `inPadding`.
Index pixelsUnderWindow(const Shape &x, const Shape &size, const Window &window,
                        const Shape &result, int64_t resultPixel);

} // namespace ingot
