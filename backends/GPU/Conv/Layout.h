#pragma once

#include "IR/Graph.h"
#include "Support/FunctionRef.h"

namespace ingot::gpu {

/// Tensor-core kernels copy their operands in pieces of this size.
constexpr int64_t chunkBytes = 16;

/// Turns each convolution and matmul into a GpuConv. Where `wantsChunks` says so of its input's
/// kind, zeros are added until each group's channels fill whole chunks.
Function layOutProducts(const Function &function, FunctionRef<bool(ElemKind)> wantsChunks);

} // namespace ingot::gpu
