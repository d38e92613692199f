// The transpose of a Conv, which is the gradient of its x, made of Convs of stride 1. Positions
// that are equal modulo the stride, which is their phase, use the same taps of the weights. So no
// zeros need enter the input.
#pragma once

#include "Ops/Window.h"

namespace ingot {

/// `weights`, `window` and `groups` are those of the Conv, `x` is shaped like its result, and
/// `size` holds the spatial extents of its operand. The window's `padsAfter` are not used. Where
/// phases differ in their number of taps, each gets a Conv of its own.
Value convTranspose(Value x, Value weights, const Window &window, int64_t groups,
                    const Shape &size);
/// The same in one Conv, for which it fills the weights up with zeros to whole strides. It takes
/// them as [outputs, channels / groups, spatial...].
Value convTransposeAtOnce(Value x, Value weights, const Window &window, int64_t groups,
                          const Shape &size);

/// Puts zeros between the elements along `axis`, so that they lie `distance` apart.
Value spread(Value x, int64_t axis, int64_t distance);

/// From phases that lie in the order [batch, positions, phases, positions, phases..., channels],
/// whatever their shape says, to an image with the spatial extents `size`.
Value mergePhases(Value phases, const Shape &strides, const Shape &size);

/// Gives `window` the next axis's pads, or applies them to `x` if one is negative and so cuts.
void padOrCut(Value &x, Window &window, int64_t before, int64_t after);

} // namespace ingot
