// The plain kernels, which run on any GPU. A candidate's binaries hold source.
#pragma once

#include "GPU/Conv/GpuConv.h"
#include "Lowering/LoopNest.h"

namespace ingot::gpu {

/// Elementwise nodes, movements, pools and reductions. `arguments` are the step's.
Candidate generateLoops(const Target &target, LoopNest nest, std::span<const Type> arguments);

/// A concat, bit cast, gather, scatter, scan or sort. Sets `possibleError` if it can fail.
Candidate generateStandalone(const Target &target, const Group &group,
                             std::span<const Type> arguments, std::string &possibleError);

/// A stage of a Fourier transform.
Candidate generateFft(const Target &target, const Group &group, std::span<const Type> arguments);

/// Any convolution or matmul, without tensor cores.
Candidate generatePlainConv(const ConvStep &step);

} // namespace ingot::gpu
