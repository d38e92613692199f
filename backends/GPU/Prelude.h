// What makes one text a kernel in both CUDA C++ and OpenCL C.
#pragma once

#include "Runtime/Gpu/GpuKernel.h"

namespace ingot::gpu {

/// The definitions that precede `kernel`, without the functions that it never names.
std::string preludeFor(std::string_view kernel, Api api, bool hasWideIndices);

} // namespace ingot::gpu
