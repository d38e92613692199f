#pragma once

#include "Cache/CacheFolder.h"
#include "Runtime/Gpu/GpuKernel.h"

namespace ingot::gpu {

/// Replaces the sources in CUDA kernels by cubins. Layers of the same shape share theirs.
void compileSources(std::span<GpuKernel> kernels, const CacheFolder &cache);

/// Each distinct source of kernels that are not compiled yet.
std::string sourceText(std::span<const GpuKernel> kernels);

} // namespace ingot::gpu
