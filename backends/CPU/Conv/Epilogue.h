#pragma once

#include "CPU/Emitter.h"
#include "Lowering/LoopNest.h"

namespace ingot::cpu {

class PanelLoop;

/// What is fused behind a convolution. Pixels are counted across the batch.
class Epilogue {
public:
  Epilogue(Emitter &k, const Group &group);

  /// Starts the group's column sums for the task's channels, in the part of its block.
  void startSums(const PanelLoop &loop);

  /// Turns the sums of some channels of one pixel into the result.
  void emit(Pointer sums, Int pixel, Int firstChannel, int64_t channels) const;
  void emit(Vec sums, Int pixel, Int firstChannel) const;
  /// Whether it is so short that it can be repeated for each register of a tile.
  bool fitsBesideTile() const;

  /// Fetches the lines of the result, and of a residual, that `emit` will touch first. They are a
  /// pixel apart, which the processor does not foresee.
  void prefetch(Int pixel, Int firstChannel) const;
  /// The same for some pixels, if a line starts among their `channels`.
  void prefetch(Int firstPixel, int64_t pixels, Int firstChannel, int64_t channels) const;
  /// The part of that for one of so many rounds. All at once would stall, if they are far away.
  void prefetchShare(Int firstPixel, int64_t pixels, Int firstChannel, int64_t channels, Int round,
                     int64_t rounds) const;
  /// Whether the result is so large that it and its like come from memory.
  bool outgrowsCaches() const;

private:
  size_t channelAxis() const { return nest_.parallelRank - 1; }
  std::vector<Int> coordinatesOf(Int pixel) const;
  void store(Vec sums, Int pixel, std::vector<Int> coordinates, Int firstChannel) const;

  Emitter &k_;
  LoopNest nest_;
  ElemKind sumKind_;
  Int part_ = 0;
};

} // namespace ingot::cpu
