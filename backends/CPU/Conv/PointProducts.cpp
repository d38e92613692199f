#include "CPU/Conv/PointProducts.h"

#include "CPU/Conv/Layer.h"
#include "Support/Arithmetic.h"
#include "Support/Memory.h"

namespace ingot::cpu {

PointPlan::PointPlan(ConvProblem patches, Tiling tiling, int64_t taskChannels)
    : patches(std::move(patches)), tiling(tiling),
      panelsPerTask(std::min(tiling.panels, ceilDiv(taskChannels, tiling.width()))) {
  if (this->patches.groups > 1 && tiling.groupsPerPanel == 1)
    panelsPerTask = roundUp(panelsPerTask, tiling.panelsPerSection);
}

int64_t PointPlan::inputsPerTask() const {
  return patches.inputsPerGroup *
         (patches.groups == 1 ? 1 : channelsPerTask() / patches.outputsPerGroup);
}

Type PointPlan::weightsType() const {
  return {tiling.weightsKind,
          {tiling.panels * points(), tiling.bytesPerTap() / byteSize(tiling.weightsKind)}};
}

int64_t PointPlan::weightsOffset(int64_t panel, int64_t point) const {
  int64_t first = panel - panel % panelsPerTask;
  int64_t panelsInTask = std::min(panelsPerTask, tiling.panels - first);
  return (first * points() + point * panelsInTask + panel - first) * weightsType().shape()[1];
}

// The transformed block and its sums should stay in the level-2 cache, but each block reads all the
// weights, and needs enough patches to pay for that.
Blocks PointPlan::blocks() const {
  constexpr int64_t preferredBytes = 300 << 10;
  int64_t patchBytes = points() * (inputsPerTask() * byteSize(tiling.format.kind) +
                                   channelsPerTask() * byteSize(tiling.sumKind));
  int64_t fewest = weightsType().bytes() > (2 << 20) ? 56 : 14;
  return {
      patches, {.kind = patches.kind, .isInPlace = true}, {fewest, preferredBytes / patchBytes}};
}

double PointPlan::cycles(double perInput, double perSum) const {
  int64_t rows = blocks().rowsPerBlock;
  int64_t inBlock = rows * patches.pixelsPerRow();
  auto slices = static_cast<double>(tiling.panels * points());
  double products =
      slices * tiling.cyclesOfPanel(inBlock, tiling.wordsPerGroup, tiling.cyclesPerProduct());
  int64_t inputLanes = tiling.lanes * byteSize(tiling.sumKind) / byteSize(tiling.format.kind);
  int64_t inputVectors = points() * ceilDiv(patches.inputChannels(), inputLanes);
  double transforms = static_cast<double>(inBlock) * (static_cast<double>(inputVectors) * perInput +
                                                      slices * tiling.vectors * perSum);
  double count =
      static_cast<double>(patches.images * patches.output[0]) / static_cast<double>(rows);
  // Blocks after the first find most weights in the level-3 cache.
  int64_t bytes = weightsType().bytes();
  return withWeightsFromMemory(products, bytes) +
         (count - 1) * withWeightsFromMemory(products, bytes / 2) + count * transforms;
}

// An odd number of lines gives each point its own sets of the level-1 cache.
PointProducts::Layout::Layout(int64_t channelBytes, int64_t patches)
    : patchBytes(spreadOverCache(roundUp(channelBytes, cacheLineBytes))),
      pointBytes((patchBytes * patches) | cacheLineBytes) {}

// The last tile may repeat a row, and write its sums again further on.
PointProducts::PointProducts(Emitter &k, const Group &group, const PointPlan &plan)
    : k_(k), plan_(plan), loop_(k, group, plan.tiling, plan.panelsPerTask),
      inputs_(plan.inputsPerTask() * byteSize(plan.tiling.format.kind), mostPatches()),
      sums_(plan.panelsPerTask * plan.tiling.rowBytes(), mostPatches() + plan.tiling.mostRows) {}

int64_t PointProducts::mostPatches() const {
  return loop_.block().conv.blocks.rowsPerBlock * plan_.patches.pixelsPerRow();
}

Pointer PointProducts::input(Int point, Int patch, Int offset) const {
  return k_.scratch() + patch * inputs_.patchBytes + offset + point * inputs_.pointBytes;
}

Pointer PointProducts::sums(Int point, Int patch, Int offset) const {
  return k_.scratch() + patch * sums_.patchBytes + offset +
         (point * sums_.pointBytes + plan_.points() * inputs_.pointBytes);
}

void PointProducts::multiply() const {
  k_.loop(plan_.points(), [&](Int point) {
    loop_.forEachPanel([&](const PanelLoop::Panel &panel) { multiply(point, panel); });
  });
}

void PointProducts::multiply(Int point, const PanelLoop::Panel &panel) const {
  const Tiling &tiling = plan_.tiling;
  const Block &block = loop_.block();
  Int slice = loop_.firstPanel() * plan_.points() + point * loop_.panelsInTask() + panel.inTask;
  Pointer weights = block.weights + slice * tiling.bytesPerTap();
  Int channel = plan_.patches.groups == 1 ? 0
                                          : panel.group * plan_.patches.inputsPerGroup -
                                                block.taskInBlock * plan_.inputsPerTask();
  Pointer inputs = input(point, 0, channel * byteSize(tiling.format.kind));
  loop_.forEachTile([&](const PanelLoop::Rows &rows) {
    TileOperands operands =
        loop_.operandsFor(rows, weights, tiling.bytesPerTap(), tiling.bytesPerTap());
    operands.sums = sums(point, rows.firstPixel, panel.inTask * tiling.rowBytes());
    operands.sumsStride = sums_.patchBytes;
    loop_.forEachHeight(rows, [&](const std::vector<Int> &patches) {
      operands.rows.clear();
      for (Int patch : patches)
        operands.rows.push_back(inputs + patch * inputs_.patchBytes);
      emitTile(k_, tiling, operands);
    });
  });
}

Launch PointProducts::launch() const {
  return {loop_.block().tasks, plan_.points() * (inputs_.pointBytes + sums_.pointBytes)};
}

} // namespace ingot::cpu
