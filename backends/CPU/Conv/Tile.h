// The register tile: the one part of a convolution that differs between instruction sets.
#pragma once

#include "CPU/Conv/Tiling.h"

namespace ingot::cpu {

struct TileOperands {
  /// For each pixel of the tile, the first input under its window.
  std::vector<Pointer> pixels;
  Pointer panel;
  /// Receives [pixels][width] sums.
  Pointer sums;
  /// The tile prefetches `prefetchBytes` from here, spread over its work.
  Pointer upcoming;
  int64_t prefetchBytes;
};

void emitTile(Emitter &k, const ConvProblem &problem, const Blocks &blocks, const Tiling &tiling,
              const TileOperands &operands);

} // namespace ingot::cpu
