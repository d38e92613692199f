#pragma once

#include "Runtime/Mesh.h"
#include "ingot/Graph.h"

#include <span>

namespace ingot {

constexpr int64_t usualBucketBytes = 8 << 20;

/// Turns a function for one device into one for each of `devices` of a mesh, with local shapes and
/// collectives. All devices of the mesh get the same collectives in the same order. Throws if a
/// layout does not fit its tensor.
std::vector<Function> shard(const Function &function, const Mesh &mesh, const MeshLayouts &layouts,
                            std::span<const int64_t> devices,
                            int64_t bucketBytes = usualBucketBytes);

} // namespace ingot
