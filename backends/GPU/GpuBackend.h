#pragma once

#include "Lowering/Backend.h"
#include "Runtime/Gpu/GpuKernel.h"

namespace ingot {

/// Its kernels are GpuKernels. Throws if `config` does not fit the API, or if it names no
/// architecture for CUDA and the machine has no GPU.
std::unique_ptr<Backend> makeGpuBackend(gpu::Api api, const GpuConfig &config,
                                        const DumpConfig &dumps);

} // namespace ingot
