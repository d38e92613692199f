#include "CPU/Conv/PanelLoop.h"

#include "Support/Arithmetic.h"
#include "Support/Memory.h"

#include <algorithm>

namespace ingot::cpu {
namespace {

/// Some tens of microseconds: long against handing out a task, short against a layer.
constexpr int64_t multiplicationsPerTask = 1 << 20;

/// The next panel comes from far away, and this many tiles share the work of prefetching it.
constexpr int64_t mostPrefetchingTiles = 16;

/// Whole cache lines of the result, so that two threads do not write to one.
int64_t choosePanelsPerTask(const PackedConv &conv, const Tiling &tiling) {
  const ConvProblem &problem = conv.problem;
  int64_t perPanel = conv.blocks.rowsPerBlock * problem.pixelsPerRow() * tiling.width() *
                     problem.taps() * problem.inputsPerGroup;
  int64_t panelsPerLine = ceilDiv(cacheLineBytes, tiling.width() * byteSize(problem.kind));
  return std::min(tiling.panels, roundUp(ceilDiv(multiplicationsPerTask, perPanel), panelsPerLine));
}

} // namespace

PanelLoop::Split::Split(int64_t pixels, int mostRows)
    : tiles(ceilDiv(pixels, mostRows)), height(pixels / tiles), tallerTiles(pixels % tiles) {}

PanelLoop::PanelLoop(Emitter &k, const Group &group, const Tiling &tiling)
    : k_(k), conv_(*group.anchor->as<PackedConv>()), tiling_(tiling),
      full_(conv_.blocks.rowsPerBlock * conv_.problem.pixelsPerRow(), tiling.mostRows),
      last_(conv_.blocks.rowsInLastBlock * conv_.problem.pixelsPerRow(), tiling.mostRows),
      panelsPerTask_(choosePanelsPerTask(conv_, tiling)),
      block_(k, group, ceilDiv(tiling.panels, panelsPerTask_)) {}

void PanelLoop::emit(FunctionRef<void(const Step &)> body) const {
  Int tiles = k_.select(block_.isLast, last_.tiles, full_.tiles);
  Int height = k_.select(block_.isLast, last_.height, full_.height);
  Int tallerTiles = k_.select(block_.isLast, last_.tallerTiles, full_.tallerTiles);
  int64_t wholePanels = tiling_.sectionChannels / tiling_.width();
  Int firstPanel = block_.taskInBlock * panelsPerTask_;

  k_.loop(firstPanel, k_.min(firstPanel + panelsPerTask_, tiling_.panels), 1, [&](Int panel) {
    Int section = tiling_.panels == tiling_.panelsPerSection ? 0 : panel / tiling_.panelsPerSection;
    Int inSection = panel % tiling_.panelsPerSection;
    Int group = tiling_.groupsPerPanel > 1 ? panel * tiling_.groupsPerPanel : section;
    Int firstChannel = section * tiling_.sectionChannels + inSection * tiling_.width();
    Condition isWhole =
        wholePanels == tiling_.panelsPerSection ? k_.always() : k_.less(inSection, wholePanels);
    k_.loop(tiles, [&](Int tile) {
      body({.panel = panel,
            .tile = tile,
            .firstPixel = tile * height + k_.min(tile, tallerTiles),
            .rows = k_.select(k_.less(tile, tallerTiles), height + 1, height),
            .group = group,
            .firstChannel = firstChannel,
            .isWhole = isWhole});
    });
  });
}

// Two heights are compiled. A tile that is shorter than both repeats its last pixel.
void PanelLoop::forEachHeight(const Step &step,
                              FunctionRef<void(const std::vector<Int> &)> body) const {
  int64_t tallest =
      std::max(full_.height + (full_.tallerTiles > 0), last_.height + (last_.tallerTiles > 0));
  int64_t shortest = std::min(full_.height, last_.height);
  auto withHeight = [&](int64_t height) {
    std::vector<Int> pixels;
    for (int64_t row = 0; row < height; ++row) {
      bool exists = row < shortest || height == tallest;
      pixels.push_back(step.firstPixel + (exists ? row : k_.min(row, step.rows - 1)));
    }
    body(pixels);
  };
  k_.when(
      shortest == tallest ? k_.always() : k_.equal(step.rows, tallest),
      [&] { withHeight(tallest); }, [&] { withHeight(tallest - 1); });
}

void PanelLoop::forEachWidth(const Step &step, FunctionRef<void(int64_t)> body) const {
  k_.when(
      step.isWhole, [&] { body(tiling_.width()); },
      [&] { body(tiling_.sectionChannels % tiling_.width()); });
}

TileOperands PanelLoop::operandsFor(const Step &step) const {
  int64_t panelBytes = conv_.problem.taps() * tiling_.bytesPerTap();
  Int set = conv_.problem.weightsPerImage ? block_.image : 0;
  Pointer weights = block_.weights + (set * tiling_.panels + step.panel) * panelBytes;
  int64_t parts = std::min(full_.tiles, mostPrefetchingTiles);
  int64_t partBytes = ceilDiv(panelBytes, parts);
  return {.weights = weights,
          .upcoming = weights + (k_.min(step.tile, parts - 1) * partBytes + panelBytes),
          .prefetchBytes = partBytes};
}

} // namespace ingot::cpu
