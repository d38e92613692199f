// Two products whose results meet, as in a residual block's projection, can share one kernel. The
// result of the first then never reaches memory, which in int8 it would as f32.
#pragma once

#include "GPU/Conv/GpuConv.h"
#include "Support/FunctionRef.h"

namespace ingot::gpu {

/// Joins such groups, if `isWanted` says so of their kind. The earlier product is the anchor.
std::vector<Group> pairProducts(const Graph &graph, std::vector<Group> groups,
                                FunctionRef<bool(ElemKind)> isWanted);

/// Whether the step is a pair whose epilogue does more to the two sums than add them up.
bool needsTwoSums(const ConvStep &step);

} // namespace ingot::gpu
