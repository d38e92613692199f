// The register tile: the one part of a convolution that differs between instruction sets.
#pragma once

#include "CPU/Conv/Tiling.h"
#include "CPU/Emitter.h"

namespace ingot::cpu {

struct TileOperands {
  /// For each row of the tile, its first input.
  std::vector<Pointer> rows;
  /// The taps to sum over, and their distances in bytes. Each has the words of one group.
  Shape taps;
  Index tapStrides;
  Pointer weights;
  /// Receives [rows][width] sums.
  Pointer sums;
  /// The tile prefetches `prefetchBytes` from here, spread over its work.
  Pointer upcoming;
  int64_t prefetchBytes;
};

void emitTile(Emitter &k, const Tiling &tiling, const TileOperands &operands);

} // namespace ingot::cpu
