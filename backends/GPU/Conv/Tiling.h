// How a tensor-core kernel cuts up its product. Rows are pixels, and columns are output channels.
#pragma once

#include "GPU/Conv/GpuConv.h"

namespace ingot::gpu {

constexpr int warpThreads = 32, groupWarps = 4, groupThreads = groupWarps * warpThreads;
/// The rows of a warp's fragment of sums, and the depth of one instruction.
constexpr int fragmentRows = 16, instructionBytes = 32;

struct Tiling {
  /// Hopper's instructions, which four warps issue together.
  bool usesWarpGroups = false;
  /// Of a block's tile.
  int rows = 0, columns = 0;
  /// Along each of them.
  int rowWarps = 1, columnWarps = 1;
  /// If not 0, blocks stay for many tiles. One group of warps copies, and so many teams of the
  /// size above take turns at the products.
  int teams = 0;
  /// The depth of a slab: what one stage of shared memory holds of each row and column.
  int slabBytes = 0;
  int stages = 0;
  /// The blocks that share the depth of one tile.
  int splits = 1;
  /// Whether their sums go to scratch memory, for a second launch to add. Otherwise they form a
  /// cluster, which is faster but small.
  bool splitsInMemory = false;

  int clusterBlocks() const { return splitsInMemory ? 1 : splits; }
  int teamThreads() const { return rowWarps * columnWarps * warpThreads; }
  int copyingThreads() const { return teams ? groupThreads : teamThreads(); }
  int threads() const { return copyingThreads() + teams * teamThreads(); }
  int fragmentsPerWarp() const { return rows / rowWarps / fragmentRows; }
  int columnsPerWarp() const { return columns / columnWarps; }
  int resultsPerThread() const { return rows * columns / teamThreads(); }
  int stageBytes() const { return (rows + columns) * slabBytes; }
  /// The stages, and then the teams' barriers or the sums of the cluster's other blocks.
  int sharedBytes() const {
    return stages * stageBytes() + (teams ? 256 : (clusterBlocks() - 1) * rows * columns * 4);
  }

  /// Such as "wgmma 128x128x128, 8 warps, 3 stages".
  std::string name() const;
};

/// What the epilogue reads for each result, such as a residual.
int64_t bytesReadPerResult(const ConvStep &step);

/// Of all the numbers that go into one sum.
int64_t depthBytes(const ConvProblem &problem);

/// A tiling laid over a layer.
struct TileGrid : Tiling {
  TileGrid(const ConvStep &step, const Tiling &tiling);

  /// Images with their own weights are separate matrices. Otherwise there is one.
  int64_t matrices, rowsPerMatrix;
  /// Of one matrix and one group.
  int64_t rowTiles, columnTiles;
  int64_t tiles;
  int slabsPerBlock = 0;
  /// Where each product's slabs begin, and where the last one's end.
  std::vector<int> productStarts = {0};
  /// 2 for a pair of products that cannot add to the same sums.
  int sumSets;
  /// How many slabs are on their way while one is multiplied.
  int slabsAhead;
  /// Whether a slab's products still run when those of the next are issued.
  bool overlapsProducts;
  /// The neighbouring channels whose sums one thread holds.
  int runChannels;
  /// How many blocks share a multiprocessor.
  int residentBlocks;
  /// With teams, what each thread keeps of the block's registers.
  int copierRegisters = 0, teamRegisters = 0;
};

} // namespace ingot::gpu
