#pragma once

#include "GPU/Conv/Tiling.h"
#include "GPU/Writer.h"

namespace ingot::gpu {

/// Defines `matrix`, `group`, `firstRow` and `firstColumn` for the tile of this number.
void locateTile(Writer &k, const ConvStep &step, const TileGrid &grid, const Text &tile);

/// Writes the copies that bring slabs of x and of the weights into shared memory. It follows
/// `locateTile`.
///
/// A stage holds the tile's rows and then its columns, each as one line of `slabBytes`. The chunks
/// of a line are swizzled as the tensor cores expect, so that no two lines share a bank.
class SlabCopier {
public:
  /// Writes what all copies of a thread have in common.
  SlabCopier(Writer &k, const ConvStep &step, const TileGrid &grid);

  /// `slab` counts along the whole depth, and `stage` is an address.
  void copyX(const Text &slab, const Text &stage);
  void copyWeights(const Text &slab, const Text &stage);

private:
  /// A line that this thread copies one chunk of.
  struct Line {
    /// The offset of its first tap.
    Text start;
    /// Empty, unless it may lie past the last row or column.
    Text exists;
    /// For each axis, a bit for each position of the window that lies in the padding.
    Text outside;
  };

  void locateRows(const Text &line);
  Line locateWindow(const Text &row);
  void locateColumns(const Text &line);
  Text chunkOf(const Text &slab) const;
  Text isWithinDepth(const Text &slab) const;

  Writer &k_;
  ConvStep step_;
  const ConvProblem &problem_;
  const TileGrid &grid_;
  int chunksPerSlab_, linesPerPass_;
  /// In bytes, for each spatial axis of x.
  Shape pitches_;
  /// The thread's chunk within a slab, and that chunk's offset in its first line of a stage.
  Text chunk_, place_;
  std::vector<Line> rows_, columns_;
};

/// The offset of a line's chunk from the start of its stage.
Text swizzled(const Text &line, const Text &chunk, int slabBytes);

} // namespace ingot::gpu
