#include "GPU/Conv/Tiling.h"

#include "GPU/Conv/Layout.h"
#include "GPU/Conv/Pairs.h"
#include "Support/Arithmetic.h"
#include "Tensor/Kinds.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace ingot::gpu {
namespace {

bool isHopper(const Target &target) { return target.architecture == 90; }

/// Of a multiprocessor. The driver keeps a kilobyte of it for each block.
int sharedCapacity(const Target &target) {
  return 1024 * (isHopper(target) ? 228 : target.architecture == 80 ? 164 : 100);
}

/// What the epilogue reads for each result, such as a residual.
int64_t bytesReadPerResult(const ConvStep &step) {
  int64_t bytes = 0;
  for (const auto &[node, consumer] : step.group.members)
    for (Value operand : node->operands)
      if (!node->as<GpuConv>() && step.group.argumentFor(operand) < step.group.operands.size() &&
          operand.type().size() == step.arguments.back().size())
        bytes += byteSize(operand.kind());
  return bytes;
}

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

double estimateCycles(const ConvStep &step, const TileGrid &grid) {
  constexpr double bytesPerCycle = 40;
  constexpr double copyLatency = 900;
  constexpr double blockLatency = 2500;
  constexpr double slabLatency = 120;
  constexpr double clusterLatency = 1200;
  double tile = grid.rows * grid.columns;
  double productsPerCycle = grid.usesWarpGroups ? 4096 : 2048;
  double perSlab =
      std::max(tile * grid.slabBytes / productsPerCycle, grid.stageBytes() / bytesPerCycle);
  auto resultBytes =
      static_cast<double>(byteSize(step.arguments.back().kind()) + bytesReadPerResult(step));
  double busy = grid.slabsPerBlock * perSlab + tile * resultBytes / bytesPerCycle;
  int64_t blocksEach = ceilDiv(grid.tiles * grid.splits, step.target.multiprocessors);
  if (grid.teams)
    return static_cast<double>(blocksEach) * busy * (grid.teams > 1 ? 0.95 : 1.05) +
           2 * blockLatency;
  double stall =
      std::max(grid.overlapsProducts ? 0 : slabLatency, copyLatency / grid.slabsAhead - perSlab);
  double alone = busy + grid.slabsPerBlock * stall + blockLatency +
                 (grid.splits > 1 ? clusterLatency + tile * grid.splits / 8 : 0);
  return std::max(static_cast<double>(blocksEach) * busy + blockLatency,
                  static_cast<double>(ceilDiv(blocksEach, grid.residentBlocks)) * alone);
}

std::vector<Tiling> shapesFor(const Target &target) {
  if (isHopper(target))
    return {{true, 128, 256, 8},       {true, 256, 128, 8},       {true, 128, 128, 8},
            {true, 128, 128, 4},       {true, 256, 64, 8},        {true, 128, 64, 8},
            {true, 128, 64, 4},        {true, 64, 256, 4},        {true, 64, 128, 4},
            {true, 128, 32, 4},        {true, 64, 64, 4},         {true, 64, 32, 4},
            {true, 64, 16, 4},         {true, 128, 256, 8, 1, 1}, {true, 256, 128, 8, 1, 1},
            {true, 128, 128, 4, 1, 2}, {true, 64, 256, 4, 1, 2},  {true, 256, 64, 4, 1, 2},
            {true, 128, 64, 4, 1, 3},  {true, 64, 128, 4, 1, 3},  {true, 128, 128, 8, 1, 1},
            {true, 128, 64, 4, 1, 2},  {true, 64, 128, 4, 1, 2}};
  return {{false, 128, 128, 4, 2}, {false, 128, 64, 4, 1}, {false, 64, 128, 2, 2},
          {false, 128, 32, 4, 1},  {false, 64, 64, 2, 2},  {false, 64, 32, 4, 1},
          {false, 32, 32, 2, 2}};
}

/// The most stages with which so many blocks fit on a multiprocessor.
int stagesFor(const Target &target, Tiling tiling, int residentBlocks, int64_t slabs) {
  constexpr int64_t most = 12;
  tiling.stages = 0;
  int room = sharedCapacity(target) / residentBlocks - 1024 - tiling.sharedBytes();
  return static_cast<int>(std::min<int64_t>({room / tiling.stageBytes(), slabs, most}));
}

} // namespace

int64_t depthBytes(const ConvProblem &problem) {
  return problem.taps() * problem.inputsPerGroup * byteSize(problem.kind);
}

std::string Tiling::name() const {
  return fmt::format("{} {}x{}x{}, {}{} warps, {} stages{}", usesWarpGroups ? "wgmma" : "mma", rows,
                     columns, slabBytes, teams ? fmt::format("{} teams of ", teams) : "",
                     rowWarps * columnWarps, stages,
                     splits > 1 ? fmt::format(", split {}", splits) : "");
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
                                   : std::min({sharedCapacity(step.target) / (sharedBytes() + 1024),
                                               registerFile / (registers * threads()), mostBlocks});
}

std::vector<Tiling> tilingsFor(const ConvStep &step) {
  const ConvProblem &problem = step.problem();
  int64_t tapBytes = problem.inputsPerGroup * byteSize(problem.kind);
  constexpr int64_t maskBits = 32;
  if (tapBytes % chunkBytes != 0 ||
      (problem.isPadded() && std::reduce(problem.size.begin(), problem.size.end()) > maskBits))
    return {};

  std::vector<ConvStep> products = step.products();
  bool wastesHalfASlab = std::ranges::any_of(products, [](const ConvStep &product) {
    constexpr int64_t shallow = 1024;
    return depthBytes(product.problem()) % 128 == 64 && depthBytes(product.problem()) < shallow;
  });
  std::map<std::string, std::pair<double, Tiling>> found;
  for (Tiling tiling : shapesFor(step.target)) {
    if (tiling.columns >= 2 * problem.outputsPerGroup && tiling.columns > 32)
      continue;
    tiling.slabBytes = wastesHalfASlab && tiling.columns > 16 ? 64 : 128;
    int64_t slabs = 0;
    for (const ConvStep &product : products)
      slabs += ceilDiv(depthBytes(product.problem()), tiling.slabBytes);
    if (tiling.teams) {
      tiling.stages = stagesFor(step.target, tiling, 1, INT64_MAX);
      TileGrid grid(step, tiling);
      bool padsWithZeros = problem.padValue == 0 || !problem.isPadded();
      if (grid.residentBlocks > 0 && padsWithZeros && grid.tiles > step.target.multiprocessors)
        found[tiling.name()] = {estimateCycles(step, grid), tiling};
      continue;
    }
    for (int splits : {1, 2, 4, 8}) {
      for (int residentBlocks : {1, 2, 3, 4}) {
        tiling.splits = splits;
        tiling.stages = stagesFor(step.target, tiling, residentBlocks, ceilDiv(slabs, splits));
        if (tiling.stages < std::min<int64_t>(2, ceilDiv(slabs, splits)))
          continue;
        TileGrid grid(step, tiling);
        bool fillsIdleOnes = isHopper(step.target) && products.size() == 1 &&
                             slabs >= 2 * int64_t{splits} &&
                             grid.tiles * splits <= 2 * int64_t{step.target.multiprocessors};
        if (grid.residentBlocks >= residentBlocks && (splits == 1 || fillsIdleOnes))
          found[tiling.name()] = {estimateCycles(step, grid), tiling};
      }
    }
  }
  std::multimap<double, Tiling> byCycles;
  for (const auto &[name, estimate] : found)
    byCycles.insert(estimate);
  std::vector<Tiling> tilings;
  for (const auto &[cycles, tiling] : byCycles)
    tilings.push_back(tiling);
  return tilings;
}

} // namespace ingot::gpu
