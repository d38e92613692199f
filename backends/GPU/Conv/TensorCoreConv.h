#pragma once

#include "GPU/Conv/TilingChoice.h"

namespace ingot::gpu {

/// An implicit GEMM on CUDA's tensor cores, with one of `tilingsFor(step)`. f32 runs as TF32.
Candidate generateTensorCoreConv(const ConvStep &step, const Tiling &tiling);

} // namespace ingot::gpu
