#pragma once

#include "CPU/Conv/Staging.h"
#include "CPU/Conv/Tile.h"

namespace ingot::cpu {

/// The loops around a register tile: for each panel of the task, for each few pixels of the block.
/// The block's input and one panel of weights stay in the level-2 cache.
class PanelLoop {
public:
  /// What one register tile covers.
  struct Step {
    Int panel, tile;
    /// Within the block.
    Int firstPixel, rows;
    Int group, firstChannel;
    /// Whether the panel has its full width of channels.
    Condition isWhole;
  };

  PanelLoop(Emitter &k, const Group &group, const Tiling &tiling);

  const Block &block() const { return block_; }
  void emit(FunctionRef<void(const Step &)> body) const;

  /// Emits `body` once for each height that tiles have, with the pixel of each row.
  void forEachHeight(const Step &step, FunctionRef<void(const std::vector<Int> &)> body) const;
  /// Emits `body` once for each number of channels that panels have.
  void forEachWidth(const Step &step, FunctionRef<void(int64_t)> body) const;

  /// With the panel's weights, and this tile's part in prefetching the next panel's.
  TileOperands operandsFor(const Step &step) const;

private:
  /// A block's pixels in tiles whose heights differ by one at most, so that none is nearly empty.
  struct Split {
    Split(int64_t pixels, int mostRows);
    int64_t tiles, height, tallerTiles;
  };

  Emitter &k_;
  const PackedConv &conv_;
  const Tiling &tiling_;
  Split full_, last_;
  int64_t panelsPerTask_;
  Block block_;
};

} // namespace ingot::cpu
