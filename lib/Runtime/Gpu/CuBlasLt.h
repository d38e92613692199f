// Matmuls and pointwise convolutions by cuBLASLt.
#pragma once

#include "Runtime/Gpu/LibraryRoutine.h"

namespace ingot::gpu::cublaslt {

std::vector<std::shared_ptr<const LibraryRoutine>> proposeRoutines(const LibraryCall &call,
                                                                   unsigned device);

} // namespace ingot::gpu::cublaslt
