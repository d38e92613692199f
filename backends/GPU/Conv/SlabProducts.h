// The one part of a tensor-core kernel that differs between architectures.
#pragma once

#include "GPU/Conv/Tiling.h"
#include "GPU/Writer.h"

namespace ingot::gpu {

/// Declares `sums[fragment][4 * (column / 8) + 2 * (row / 8) + column % 2]`, as zeros, with the
/// fragments of one set after those of another. Defines `warpRow` and `warpColumn`, where the
/// warp's first fragment lies in the tile.
void declareSums(Writer &k, const TileGrid &grid, ElemKind kind);

/// The distance in rows between a warp's fragments.
int fragmentPitch(const Tiling &tiling);

/// Adds the products of the slab at the address `stage`. A group's only start here.
void multiplySlab(Writer &k, const TileGrid &grid, ElemKind kind, const Text &stage,
                  size_t product);

/// Makes the sums ready to be read.
void finishProducts(Writer &k, const TileGrid &grid);

} // namespace ingot::gpu
