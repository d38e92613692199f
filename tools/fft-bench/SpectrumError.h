#pragma once

#include "FftBench/Problem.h"

namespace ingot {

/// Runs the forward transform on the first `batch` fields. Returns the norm of its difference from
/// a transform in f64, over the norm of that. Each device checks its own part.
double measureSpectrumError(const Problem &problem, int64_t batch);

/// What that needs for a device, beside the transform's own memory.
int64_t referenceBytes(const Problem &problem);

} // namespace ingot
