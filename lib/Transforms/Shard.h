#pragma once

#include "Runtime/Mesh.h"
#include "ingot/Graph.h"

#include <span>

namespace ingot {

struct ShardOptions {
  int64_t bucketBytes = 8 << 20;
  /// The layouts of named values that are no inputs.
  MeshLayouts pins;
  /// Of an all-to-all, so that it overlaps with the work beside it. 0: by its size.
  int64_t chunks = 1;
};

/// Turns a function for one device into one for each of `devices` of a mesh, with local shapes and
/// collectives. All devices of the mesh get the same collectives in the same order. Throws if a
/// layout does not fit its tensor.
std::vector<Function> shard(const Function &function, const Mesh &mesh, const MeshLayouts &layouts,
                            std::span<const int64_t> devices, const ShardOptions &options = {});

} // namespace ingot
