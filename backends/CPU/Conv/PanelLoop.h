#pragma once

#include "CPU/Conv/Staging.h"
#include "CPU/Conv/Tile.h"

namespace ingot::cpu {

/// The loops around a register tile: over the panels of a task, and over the pixels of its block.
/// The output channels of a task are neighbours.
class PanelLoop {
public:
  struct Panel {
    Int index, inTask, group;
  };
  /// The pixels of one tile, within the block.
  struct Rows {
    Int tile, firstPixel, count;
  };

  PanelLoop(Emitter &k, const Group &group, const Tiling &tiling, int64_t panelsPerTask);

  const Block &block() const { return block_; }
  Int firstPanel() const { return firstPanel_; }
  Int panelsInTask() const { return panelsInTask_; }
  Int firstChannel() const { return firstChannel_; }

  void forEachPanel(FunctionRef<void(const Panel &)> body) const;
  void forEachTile(FunctionRef<void(const Rows &)> body) const;
  /// Emits `body` once for each height that tiles have, with the pixel of each row.
  void forEachHeight(const Rows &rows, FunctionRef<void(const std::vector<Int> &)> body) const;
  /// Fails for the rows in which a short tile repeats its last pixel.
  Condition hasRow(const Rows &rows, int64_t row) const;
  /// Emits `body` once for each number of channels that tasks have.
  void forEachWidth(FunctionRef<void(int64_t)> body) const;

  /// With `bytes` of weights, and this tile's part in prefetching as many that lie `distance`
  /// further on.
  TileOperands operandsFor(const Rows &rows, Pointer weights, int64_t bytes,
                           int64_t distance) const;

private:
  /// A block's pixels in tiles whose heights differ by one at most, so that none is nearly empty.
  struct Split {
    Split(int64_t pixels, int mostRows);
    int64_t tiles, height, tallerTiles;
  };

  /// The least height of any tile.
  int64_t shortest() const;

  Emitter &k_;
  const Tiling &tiling_;
  /// Tasks lie within runs of channels that no padding of a panel interrupts.
  int64_t taskChannels_, runChannels_, tasksPerRun_;
  Block block_;
  Int taskInRun_, firstPanel_ = 0, panelsInTask_ = 0, firstChannel_ = 0;
  Split full_, last_;
};

} // namespace ingot::cpu
