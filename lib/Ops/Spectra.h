// NumPy's Fourier transforms, on pairs, as chains of Fft. A negative axis counts from the last
// before that of the parts.
//
// A forward chain runs from the last axis to the first and an inverse chain the other way, so a
// mesh that splits the first axis of a field needs one exchange in each.
#pragma once

#include "IR/Graph.h"

namespace ingot {

Value spectrumOf(Value pairs, const Shape &axes);
/// Divides by the number of points.
Value signalOf(Value spectrum, const Shape &axes);

/// The first n / 2 + 1 of the n frequencies along the last of `axes`. For a real signal the others
/// are their conjugates.
Value halfSpectrumOf(Value pairs, const Shape &axes);
/// Real, with `length` points along the last of `axes`. Frequencies beyond that length's are
/// ignored, and missing ones are zero.
Value realSignalOf(Value halfSpectrum, const Shape &axes, int64_t length);

} // namespace ingot
