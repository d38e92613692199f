#pragma once

#include "CPU/Conv/Problem.h"
#include "CPU/Emitter.h"

namespace ingot::cpu {

int64_t knob(const char *name, int64_t fallback);
/// What the arithmetic wants its input to look like.
struct BlockFormat {
  ElemKind kind;
  /// Each group's channels are padded to a multiple of this.
  int64_t channelMultiple = 1;
  /// Whether pixels must follow each other without a gap.
  bool isDense = false;
  /// How far past a pixel's end a read may reach.
  int64_t overreadBytes = 0;
};

/// A convolution runs in blocks of whole output rows, whose input fits the cache. Unless that input
/// can be read where it lies, it is first staged: copied to the thread's scratch memory, converted
/// and padded, so that the arithmetic meets no border.
struct Blocks {
  Blocks(const ConvProblem &problem, const BlockFormat &format, int64_t mostPixels);

  ElemKind kind;
  int64_t channelsPerGroup;
  bool isStaged;
  int64_t rowsPerBlock;
  int64_t blocksPerImage;
  int64_t rowsInLastBlock;

  /// The spatial extents of a full block's input.
  Shape extents;
  /// Staging keeps every `sampling`th position on an axis where the window skips the others.
  Shape sampling;
  /// The convolution's strides, over what was kept.
  Shape strides;
  /// In bytes: from a position of the block to the next along each axis.
  Index byteStrides;
  int64_t scratchBytes = 0;

  /// The first extent of the input for `rows` rows of output.
  int64_t inputRowsFor(int64_t rows) const { return extents[0] - (rowsPerBlock - rows) * strides[0]; }
};

/// One block, inside a kernel.
struct Block {
  Int image;
  Int firstRow;
  Int rows;
  Condition isLast;
  Pointer input;
};

/// Finds the block of the current task, and stages it unless the previous task has.
Block enterBlock(Emitter &k, const ConvProblem &problem, const Blocks &blocks, int64_t tasksPerBlock,
                 Pointer x);

} // namespace ingot::cpu
