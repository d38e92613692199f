#include "GPU/Conv/Tiling.h"

#include "GPU/Conv/Layout.h"
#include "GPU/Conv/Pairs.h"
#include "Support/Arithmetic.h"
#include "Tensor/Kinds.h"

#include <algorithm>

namespace ingot::gpu {
namespace {

int registersToCopy(const ConvStep &step, const Tiling &tiling) {
  int rows =
      tiling.rows * tiling.slabBytes / static_cast<int>(chunkBytes) / tiling.copyingThreads();
  int registers = 0;
  for (const ConvStep &product : step.products())
    registers += 4 + (product.problem().isPointwise() ? 0
                      : product.problem().isPadded()  ? 2 * rows
                                                      : rows);
  return registers;
}

int estimateRegisters(const ConvStep &step, const TileGrid &grid) {
  constexpr int forAddresses = 24;
  int early = grid.resultsPerThread() * static_cast<int>(bytesReadPerResult(step)) / 4;
  int inLoop = (grid.teams ? 0 : registersToCopy(step, grid)) +
               (grid.usesWarpGroups ? 0 : 8 * grid.fragmentsPerWarp() + grid.columnsPerWarp() / 2);
  int inEpilogue = grid.runChannels * (step.problem().isInteger() ? 2 : 1) *
                   static_cast<int>(step.products().size());
  return grid.resultsPerThread() * grid.sumSets + early + std::max(inLoop, inEpilogue) +
         forAddresses;
}

} // namespace

int64_t bytesReadPerResult(const ConvStep &step) {
  int64_t bytes = 0;
  for (const auto &[node, consumer] : step.group.members)
    for (Value operand : node->operands)
      if (!node->as<GpuConv>() && step.group.argumentFor(operand) < step.group.operands.size() &&
          operand.type().size() == step.arguments.back().size())
        bytes += byteSize(operand.kind());
  return bytes;
}

int64_t depthBytes(const ConvProblem &problem) {
  return problem.taps() * problem.inputsPerGroup * byteSize(problem.kind);
}

std::string Tiling::name() const {
  return fmt::format(
      "{} {}x{}x{}, {}{} warps, {} stages{}", usesWarpGroups ? "wgmma" : "mma", rows, columns,
      slabBytes, teams ? fmt::format("{} teams of ", teams) : "", rowWarps * columnWarps, stages,
      splits > 1 ? fmt::format(", split {}{}", splits, splitsInMemory ? " in memory" : "") : "");
}

TileGrid::TileGrid(const ConvStep &step, const Tiling &tiling) : Tiling(tiling) {
  const ConvProblem &problem = step.problem();
  matrices = problem.weightsPerImage ? problem.images : 1;
  rowsPerMatrix = problem.images * problem.pixelsPerImage() / matrices;
  rowTiles = ceilDiv(rowsPerMatrix, rows);
  columnTiles = ceilDiv(problem.outputsPerGroup, columns);
  tiles = matrices * rowTiles * problem.groups * columnTiles;
  for (const ConvStep &product : step.products()) {
    slabsPerBlock +=
        static_cast<int>(ceilDiv(depthBytes(product.problem()), int64_t{slabBytes} * splits));
    productStarts.push_back(slabsPerBlock);
  }
  sumSets = needsTwoSums(step) ? 2 : 1;
  overlapsProducts = usesWarpGroups && (stages >= 4 || stages == slabsPerBlock);
  slabsAhead = stages == slabsPerBlock ? stages : stages - 1 - overlapsProducts;
  runChannels = std::min(static_cast<int>(chunkBytes / byteSize(step.arguments.back().kind())),
                         columnsPerWarp() / 4);

  constexpr int registerFile = 65536;
  constexpr int mostBlocks = 8;
  auto registers = static_cast<int>(roundUp(estimateRegisters(step, *this), 8));
  if (teams) {
    constexpr int forCounters = 32;
    int groups = threads() / groupThreads;
    copierRegisters = static_cast<int>(roundUp(registersToCopy(step, *this) + forCounters, 8));
    teamRegisters =
        (registerFile / threads() / 8 * 8 * groups - copierRegisters) / (groups - 1) / 8 * 8;
    residentBlocks = registers <= teamRegisters;
    return;
  }
  residentBlocks = registers > 248 ? 0
                                   : std::min({step.target.sharedBytes() / (sharedBytes() + 1024),
                                               registerFile / (registers * threads()), mostBlocks});
}

} // namespace ingot::gpu
