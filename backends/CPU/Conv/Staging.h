#pragma once

#include "CPU/Conv/PackedConv.h"

namespace ingot::cpu {

/// The block of the current task, inside a convolution's kernel. A block's tasks are consecutive.
struct Block {
  /// Emits the staging, which runs unless the thread's previous task had the same block.
  Block(Emitter &k, const Group &group, int64_t tasksPerBlock);

  /// The first input under the window of one of the block's pixels.
  Pointer windowOf(Int pixel) const { return input + offsetOf(pixel); }
  Int offsetOf(Int pixel) const;

  const PackedConv &conv;
  /// Of the whole kernel.
  int64_t tasks;
  /// Counted across the batch.
  Int number;
  Int taskInBlock;
  Pointer input;
  Pointer weights;
  Int image = 0;
  Int firstRow = 0;
  Int rows = 0;
  /// Counted across the batch.
  Int firstPixel = 0;
  Condition isLast{};
  /// Whether the scratch memory still holds this block.
  Condition wasPrepared{};
};

} // namespace ingot::cpu
