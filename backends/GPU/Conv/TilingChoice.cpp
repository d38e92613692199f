#include "GPU/Conv/TilingChoice.h"

#include "GPU/Conv/Layout.h"
#include "GPU/Conv/PlainConv.h"
#include "Support/Arithmetic.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace ingot::gpu {
namespace {

struct TileShape {
  int rows, columns, rowWarps, columnWarps = 1, teams = 0;
};

// clang-format off
constexpr auto warpShapes = std::to_array<TileShape>({
    {128, 128, 4, 2}, {128, 64, 4}, {64, 128, 2, 2}, {128, 32, 4}, {64, 64, 2, 2}, {64, 32, 4},
    {32, 32, 2, 2}});
constexpr auto groupShapes = std::to_array<TileShape>({
    {128, 256, 8}, {256, 128, 8}, {128, 128, 8}, {256, 64, 8}, {128, 64, 8},
    {128, 128, 4}, {128, 64, 4}, {64, 128, 4}, {128, 32, 4}, {64, 64, 4}, {64, 32, 4}, {64, 16, 4},
    {128, 256, 8, 1, 1}, {256, 128, 8, 1, 1}, {128, 128, 8, 1, 1},
    {128, 128, 4, 1, 2}, {64, 256, 4, 1, 2}, {256, 64, 4, 1, 2}, {128, 64, 4, 1, 2}, {64, 128, 4, 1, 2},
    {128, 64, 4, 1, 3}, {64, 128, 4, 1, 3}});
// clang-format on

/// For the multiprocessor with the most tiles.
double estimateCycles(const ConvStep &step, const TileGrid &grid) {
  constexpr double bytesPerCycle = 44;
  constexpr double termsPerCycle = 96;
  constexpr double copyLatency = 900;
  constexpr double blockLatency = 2500;
  constexpr double slabLatency = 120;
  constexpr double clusterLatency = 1200;
  double tile = grid.rows * grid.columns;
  double products = tile * grid.slabBytes / (grid.usesWarpGroups ? 4096 : 2048);
  double copies = grid.stageBytes() / bytesPerCycle;
  double perSlab = std::max(products, copies);
  auto resultBytes = byteSize(step.arguments.back().kind()) + bytesReadPerResult(step);
  double stores = tile * static_cast<double>(resultBytes) / bytesPerCycle;
  double arithmetic = tile * static_cast<double>(step.group.members.size()) / termsPerCycle;

  double inTurn = grid.slabsPerBlock * perSlab + stores + arithmetic;
  double busiest =
      std::max({grid.slabsPerBlock * products, grid.slabsPerBlock * copies + stores, arithmetic});
  constexpr double overlap = 0.8;
  bool overlapsTiles = grid.teams > 1 || grid.residentBlocks > 1;
  double perTile = overlapsTiles ? std::lerp(inTurn, busiest, overlap) : inTurn;
  int64_t tiles = ceilDiv(grid.tiles * grid.splits, step.target.multiprocessors);
  double throughput = static_cast<double>(tiles - 1) * perTile + inTurn + blockLatency;
  if (grid.teams)
    return throughput;

  double stall =
      std::max(grid.overlapsProducts ? 0 : slabLatency, copyLatency / grid.slabsAhead - perSlab);
  double latency = inTurn + grid.slabsPerBlock * stall + blockLatency +
                   (grid.clusterBlocks() > 1 ? clusterLatency + tile * grid.splits / 8 : 0);
  double partsWrittenAndRead = static_cast<double>(tiles) * tile * 8 / bytesPerCycle;
  return std::max(throughput, static_cast<double>(ceilDiv(tiles, grid.residentBlocks)) * latency) +
         (grid.splitsInMemory ? blockLatency + partsWrittenAndRead : 0);
}

/// The most stages with which so many blocks fit on a multiprocessor.
int stagesFor(const Target &target, Tiling tiling, int residentBlocks, int64_t slabs) {
  constexpr int64_t most = 12;
  tiling.stages = 0;
  int room = target.sharedBytes() / residentBlocks - 1024 - tiling.sharedBytes();
  return static_cast<int>(std::min<int64_t>({room / tiling.stageBytes(), slabs, most}));
}

struct Split {
  int blocks;
  bool isInMemory;
};

/// The ways to share the depth that give work to multiprocessors which would be idle.
std::vector<Split> splitsFor(const ConvStep &step, const TileGrid &whole) {
  std::vector<Split> splits = {{1, false}};
  if (step.products().size() > 1)
    return splits;
  int64_t multiprocessors = step.target.multiprocessors;
  for (int blocks : {2, 4, 8})
    if (whole.usesWarpGroups && whole.slabsPerBlock >= 2 * blocks &&
        whole.tiles * blocks <= 2 * multiprocessors)
      splits.push_back({blocks, false});

  // Only a depth like that of a weights gradient pays for a second launch.
  constexpr int deep = 80, fewestSlabs = 8;
  for (int64_t residentBlocks : {1, 2, 4}) {
    auto blocks = static_cast<int>(
        std::min<int64_t>({residentBlocks * multiprocessors / whole.tiles,
                           whole.slabsPerBlock / fewestSlabs, mostSplitsInMemory}));
    bool isNew = !splits.back().isInMemory || splits.back().blocks != blocks;
    if (whole.slabsPerBlock >= deep && blocks > 1 && isNew)
      splits.push_back({blocks, true});
  }
  return splits;
}

/// Each number of splits and of stages that is worth a try for a tile.
std::vector<Tiling> variantsOf(const ConvStep &step, Tiling tiling) {
  const ConvProblem &problem = step.problem();
  const Target &target = step.target;
  if (tiling.teams) {
    tiling.stages = stagesFor(target, tiling, 1, INT64_MAX);
    TileGrid grid(step, tiling);
    bool padsWithZeros = problem.padValue == 0 || !problem.isPadded();
    if (grid.residentBlocks > 0 && padsWithZeros && grid.tiles > target.multiprocessors)
      return {tiling};
    return {};
  }

  tiling.stages = 1;
  TileGrid whole(step, tiling);
  std::vector<Tiling> variants;
  for (auto [splits, isInMemory] : splitsFor(step, whole)) {
    tiling.splits = splits;
    tiling.splitsInMemory = isInMemory;
    int64_t slabs = ceilDiv(whole.slabsPerBlock, splits);
    for (int residentBlocks : {1, 2, 3, 4}) {
      int stages = stagesFor(target, tiling, residentBlocks, slabs);
      if (stages < std::min<int64_t>(2, slabs) || (residentBlocks > 1 && stages == tiling.stages))
        continue;
      tiling.stages = stages;
      if (TileGrid(step, tiling).residentBlocks >= residentBlocks)
        variants.push_back(tiling);
    }
  }
  return variants;
}

bool wastesHalfASlab(const ConvStep &product) {
  constexpr int64_t shallow = 1024;
  return depthBytes(product.problem()) % 128 == 64 && depthBytes(product.problem()) < shallow;
}

} // namespace

std::vector<Tiling> tilingsFor(const ConvStep &step) {
  const ConvProblem &problem = step.problem();
  constexpr int64_t maskBits = 32;
  if (problem.inputsPerGroup * byteSize(problem.kind) % chunkBytes != 0 ||
      (problem.isPadded() && std::reduce(problem.size.begin(), problem.size.end()) > maskBits))
    return {};

  bool hasGroups = step.target.architecture == 90;
  bool wantsThinSlabs = std::ranges::any_of(step.products(), wastesHalfASlab);
  std::multimap<double, Tiling> byCycles;
  for (auto [rows, columns, rowWarps, columnWarps, teams] :
       hasGroups ? std::span<const TileShape>(groupShapes) : warpShapes) {
    if (columns >= 2 * problem.outputsPerGroup && columns > 32)
      continue;
    int slabBytes = wantsThinSlabs && columns > 16 ? 64 : 128;
    for (const Tiling &tiling :
         variantsOf(step, {hasGroups, rows, columns, rowWarps, columnWarps, teams, slabBytes}))
      byCycles.emplace(estimateCycles(step, TileGrid(step, tiling)), tiling);
  }
  std::vector<Tiling> tilings;
  tilings.reserve(byCycles.size());
  for (const auto &[cycles, tiling] : byCycles)
    tilings.push_back(tiling);
  return tilings;
}

} // namespace ingot::gpu
