#pragma once

#include "Lowering/ConvProblem.h"

namespace ingot::cpu {

/// Makes signed bytes of the input, for instructions that multiply no others.
constexpr int signedBytesShift = 128;

/// What the arithmetic wants its input to look like.
struct BlockFormat {
  /// I8 stands for bytes from which `signedBytesShift` has been subtracted.
  ElemKind kind;
  /// Each group's channels are padded to a multiple of this.
  int64_t channelMultiple = 1;
  /// Whether pixels must follow each other without a gap.
  bool isDense = false;
  /// How far past a pixel's end a read may reach.
  int64_t overreadBytes = 0;
  /// Whether it reads x where it lies, and sees to padding and conversion itself.
  bool isInPlace = false;
};

/// A block should have enough pixels to pay for reading all the weights, and so few that what is
/// kept for each of them stays in the cache.
struct BlockPixels {
  int64_t fewest;
  int64_t most;
};

/// A convolution runs in blocks of whole output rows, whose input fits the cache. Unless that input
/// can be read where it lies, it is first staged: copied to the thread's scratch memory, converted
/// and padded, so that the arithmetic meets no border.
struct Blocks {
  Blocks(const ConvProblem &problem, const BlockFormat &format, BlockPixels pixels);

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
  /// In bytes, along each axis: to the next position of the block, to the next output pixel's
  /// window, and to the next tap of a window.
  Index byteStrides, pixelStrides, tapStrides;
  int64_t scratchBytes = 0;

  /// The first extent of the input for `rows` rows of output.
  int64_t inputRowsFor(int64_t rows) const {
    return extents[0] - (rowsPerBlock - rows) * strides[0];
  }
};

/// The distance at which to keep pixels of `bytes`, so that they spread over the level-1 cache.
int64_t spreadOverCache(int64_t bytes);

} // namespace ingot::cpu
