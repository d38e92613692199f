// The register tile: the one part of a convolution that differs between instruction sets.
#pragma once

#include "CPU/Conv/Tiling.h"
#include "CPU/Emitter.h"

#include <functional>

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
  /// The distance in bytes between the rows of `sums`, if they do not follow each other.
  int64_t sumsStride = 0;
  /// Whether the tile does little but wait for its weights.
  bool isMemoryBound = false;
  /// What the sums of each row start from, if not zero.
  std::optional<Pointer> initialSums;
  /// If set, emits more prefetches for one of so many rounds of the tile's loop.
  std::function<void(Int round, int64_t rounds)> alongside;
  /// If set, takes each vector of sums in place of `sums`.
  std::function<void(int64_t row, int64_t firstChannel, Vec)> finish;
};

void emitTile(Emitter &k, const Tiling &tiling, const TileOperands &operands);

/// Prefetches what falls to one of the tile's `rounds`.
void prefetchShare(Emitter &k, const TileOperands &operands, Int round, int64_t rounds);

/// Emits the loops over `taps`. `body` gets the number of a tap and its offset.
void forEachTap(Emitter &k, std::span<const int64_t> taps, std::span<const int64_t> strides,
                FunctionRef<void(Int, Int)> body);

} // namespace ingot::cpu
