// NVIDIA's compiler for CUDA C++, which is loaded on first use.
#pragma once

#include "Runtime/Gpu/GpuKernel.h"

namespace ingot::gpu {

struct Cubin {
  std::string image;
  int registers = 0;
  /// Of spilled registers and of arrays that did not fit in registers, for each thread.
  int localBytes = 0;
};

/// A kernel subtracts it from the blocks that it wants on a multiprocessor. It is 0, or 1 if the
/// registers that this leaves would spill.
constexpr std::string_view sparedBlocksMacro = "SPARED_BLOCKS";

/// Such as "13.0". Throws, naming the backend and the cause, if NVRTC is missing.
std::string nvrtcVersion();

/// `source` may include "Instructions.cuh". Throws with the compiler's log.
Cubin compileCuda(const Binary &source, int architecture);

} // namespace ingot::gpu
