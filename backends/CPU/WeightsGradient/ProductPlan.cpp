#include "CPU/WeightsGradient/ProductPlan.h"

#include "Support/Memory.h"

#include <algorithm>

namespace ingot::cpu {
namespace {

/// What a task can count on in the level-2 cache, which is larger beside wide vectors.
double usableCacheBytes(const Target &target) { return target.vectorBytes == 64 ? 900e3 : 450e3; }

/// From parts of one channel to a few hundred. Those of a line or more are whole lines.
std::vector<Cut> cutsOf(int64_t channels, int64_t perLine) {
  std::vector<Cut> cuts;
  for (int64_t most : {1, 4, 16, 32, 64, 96, 128, 192, 256, 512, 1024}) {
    Cut cut = Cut::evenly(channels, most, most < perLine ? 1 : perLine);
    if (cuts.empty() || cuts.back().size != cut.size)
      cuts.push_back(cut);
  }
  return cuts;
}

double estimate(const ProductPlan &plan, const ConvProblem &problem, const Target &target,
                double toPrepare) {
  constexpr double perByteBeyondCache = 0.015;
  constexpr double perSumByte = 0.03;
  constexpr double perResultRun = 30;
  constexpr double perTask = 500;
  const TaskGrid &grid = plan.grid;
  auto [positions, outputs, columns] = plan.extents();
  auto sums = static_cast<double>(plan.sumBytes());
  auto prepared = static_cast<double>(plan.points * plan.rowsPerBlock() * (outputs + columns) *
                                      plan.wordBytes());
  auto sources = static_cast<double>(
      positions * byteSize(problem.kind) *
      (outputs * plan.gradient.taps() +
       grid.inputs.size * std::min(plan.x.taps(), product(plan.x.window.strides))));
  // This block's sources are still there when the next one's come.
  double beyondCache = std::max(0.0, sums + prepared + 2 * sources - usableCacheBytes(target));
  double perBlock = static_cast<double>(plan.points) * plan.multiplier->cycles(plan.extents()) +
                    static_cast<double>(positions) * toPrepare;
  perBlock = withWeightsFromMemory(perBlock, static_cast<int64_t>(sources / 2)) +
             beyondCache * perByteBeyondCache;
  auto runs = static_cast<double>(outputs * (grid.inputs.parts() > 1 ? problem.taps() : 1));
  return grid.cycles(problem, perBlock, perTask + sums * perSumByte + runs * perResultRun);
}

} // namespace

Multiplier::Extents ProductPlan::extents() const {
  const Multiplier::Extents &multiples = multiplier->format.multiples;
  return {grid.positionsPerBlock, roundUp(grid.outputs.size, multiples.outputs),
          roundUp(columnsPerInput * grid.inputs.size, multiples.columns)};
}

Int ProductPlan::filledUp(Int positions) const {
  int64_t multiple = multiplier->format.multiples.positions;
  return (positions + (multiple - 1)) / multiple * multiple;
}

int64_t ProductPlan::sumBytes() const {
  return points * extents().outputs * extents().columns * wordBytes();
}

// An odd number of lines spreads a few columns over all sets of the level-1 cache.
int64_t ProductPlan::pitchFor(int64_t rows, int64_t words) const {
  constexpr int64_t fitsAnyhow = 16 << 10;
  int64_t bytes = roundUp(words * wordBytes(), cacheLineBytes);
  return rows * bytes <= fitsAnyhow ? bytes : bytes | cacheLineBytes;
}

void ProductPlan::chooseGrid(const ConvProblem &problem, const Target &target,
                             int64_t mostPositions,
                             FunctionRef<double(const ProductPlan &)> toPrepare) {
  constexpr int64_t mostSumBytes = 640 << 10;
  int64_t perLine = cacheLineBytes / wordBytes();
  ProductPlan trial = *this;
  cycles = std::numeric_limits<double>::infinity();
  for (const Cut &outputs : cutsOf(problem.outputsPerGroup, perLine))
    for (const Cut &inputs : cutsOf(problem.inputsPerGroup, perLine)) {
      trial.grid = {x.images * x.pixelsPerImage(), problem.groups, outputs, inputs};
      trial.grid.cutPositions(problem, mostPositions, multiplier->format.multiples.positions);
      trial.cycles = estimate(trial, problem, target, toPrepare(trial));
      bool isSmall = trial.sumBytes() <= mostSumBytes || (outputs.size == 1 && inputs.size == 1);
      if (isSmall && trial.cycles < cycles)
        *this = trial;
    }
}

} // namespace ingot::cpu
