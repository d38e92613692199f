#pragma once

#include "CPU/Conv/Epilogue.h"
#include "CPU/Conv/PanelLoop.h"

namespace ingot::cpu {

/// The loops of the methods that sum each output from its window: for each few pixels of the block,
/// a tile for each panel of the task, and then their epilogue. The block's input and the task's
/// weights stay in the level-2 cache.
class DirectLoop {
public:
  static BlockPixels blockPixels(const ConvProblem &problem, int64_t weightBytes);

  DirectLoop(Emitter &k, const Group &group, const Tiling &tiling, int64_t panelBytes);

  const Block &block() const { return loop_.block(); }
  int64_t panelsPerTask() const { return panelsPerTask_; }
  /// Whether the epilogue runs on the tile's registers.
  bool finishesInTile() const;
  /// The panel's number, counting those of earlier images that have their own weights.
  Int inAllSets(const PanelLoop::Panel &panel) const;

  /// `sum` emits a tile, given its pixels.
  void
  emit(FunctionRef<void(const PanelLoop::Panel &)> startPanel,
       FunctionRef<void(const PanelLoop::Panel &, const std::vector<Int> &, const TileOperands &)>
           sum) const;

private:
  void prefetchNextResults(Int pixel, int64_t height, Int channel, TileOperands &operands) const;

  Emitter &k_;
  const Tiling &tiling_;
  int64_t panelBytes_, panelsPerTask_;
  PanelLoop loop_;
  Epilogue epilogue_;
};

} // namespace ingot::cpu
