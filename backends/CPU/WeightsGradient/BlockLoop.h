#pragma once

#include "CPU/Conv/Epilogue.h"
#include "CPU/WeightsGradient/TaskGrid.h"
#include "CPU/WeightsGradient/Windows.h"

namespace ingot::cpu {

/// What the kernels of all methods share: a task's way through its blocks, and its epilogue.
class BlockLoop {
public:
  struct Block {
    Int first;
    Int count;
    Condition isFirst, isLast;
  };

  /// `x` and `gradient` are the geometries of their windows.
  BlockLoop(Emitter &k, const Group &group, const TaskGrid &grid, const ConvProblem &x,
            const ConvProblem &gradient);
  BlockLoop(const BlockLoop &) = delete;
  BlockLoop &operator=(const BlockLoop &) = delete;

  const GridTask &task() const { return task_; }
  const Windows &x() const { return x_; }
  const Windows &gradient() const { return gradient_; }

  /// Takes the next part of the thread's scratch memory.
  Pointer allocate(int64_t bytes);
  Launch launch() const { return {grid_.tasks(), scratchBytes_}; }

  void forEachBlock(FunctionRef<void(const Block &)> body) const;
  /// Prepares `prefetch` for the block that follows, which may be the next task's.
  void lookAhead(const Block &block);
  /// Fetches one of so many shares of that.
  void prefetch(Int round, int64_t rounds) const;

  /// Runs the epilogue of each of the task's outputs. `sumsOf` gets the number of one among them,
  /// and gives its sums as [taps][`tapBytes`].
  void finish(int64_t tapBytes, FunctionRef<Pointer(Int)> sumsOf) const;

private:
  Emitter &k_;
  const TaskGrid &grid_;
  int64_t taps_;
  GridTask task_;
  Windows x_, gradient_;
  Lookahead nextX_, nextGradient_;
  Epilogue epilogue_;
  int64_t scratchBytes_ = 0;
};

} // namespace ingot::cpu
