#pragma once

#include "IR/Graph.h"
#include "Support/FunctionRef.h"

namespace ingot::gpu {

/// Turns each ConvWeightsGradient into a matmul or an unpadded convolution, whose depth runs over
/// pixels and images. `wantsChunks` is as for `layOutProducts`.
Function weightsGradientsAsProducts(const Function &function,
                                    FunctionRef<bool(ElemKind)> wantsChunks);

} // namespace ingot::gpu
