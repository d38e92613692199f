#include "CPU/Conv/PanelLoop.h"

#include "Support/Arithmetic.h"

#include <algorithm>

namespace ingot::cpu {
namespace {

/// The next weights come from far away, and this many tiles share the work of prefetching them.
constexpr int64_t mostPrefetchingTiles = 16;
constexpr int64_t shortestPrefetchDistance = 4096;

} // namespace

PanelLoop::Split::Split(int64_t pixels, int mostRows)
    : tiles(ceilDiv(pixels, mostRows)), height(pixels / tiles), tallerTiles(pixels % tiles) {}

PanelLoop::PanelLoop(Emitter &k, const Group &group, const Tiling &tiling, int64_t panelsPerTask)
    : k_(k), tiling_(tiling), taskChannels_(panelsPerTask * tiling.width()),
      runChannels_(tiling.sectionChannels % tiling.width() == 0 ? tiling.panels * tiling.width()
                                                                : tiling.sectionChannels),
      tasksPerRun_(ceilDiv(runChannels_, taskChannels_)),
      block_(k, group, tiling.panels / ceilDiv(runChannels_, tiling.width()) * tasksPerRun_),
      taskInRun_(block_.taskInBlock % tasksPerRun_),
      full_(block_.conv.blocks.rowsPerBlock * block_.conv.problem.pixelsPerRow(), tiling.mostRows),
      last_(block_.conv.blocks.rowsInLastBlock * block_.conv.problem.pixelsPerRow(),
            tiling.mostRows) {
  int64_t panelsPerRun = ceilDiv(runChannels_, tiling.width());
  Int run = panelsPerRun == tiling.panels ? 0 : block_.taskInBlock / tasksPerRun_;
  firstPanel_ = run * panelsPerRun + taskInRun_ * panelsPerTask;
  firstChannel_ = run * runChannels_ + taskInRun_ * taskChannels_;
  panelsInTask_ = panelsPerRun % panelsPerTask == 0
                      ? panelsPerTask
                      : k.min(panelsPerTask, panelsPerRun - taskInRun_ * panelsPerTask);
}

void PanelLoop::forEachPanel(FunctionRef<void(const Panel &)> body) const {
  k_.loop(panelsInTask_, [&](Int inTask) {
    Int panel = firstPanel_ + inTask;
    Int section = tiling_.panels == tiling_.panelsPerSection ? 0 : panel / tiling_.panelsPerSection;
    body({panel, inTask, tiling_.groupsPerPanel > 1 ? panel * tiling_.groupsPerPanel : section});
  });
}

void PanelLoop::forEachTile(FunctionRef<void(const Rows &)> body) const {
  Int tiles = k_.select(block_.isLast, last_.tiles, full_.tiles);
  Int height = k_.select(block_.isLast, last_.height, full_.height);
  Int tallerTiles = k_.select(block_.isLast, last_.tallerTiles, full_.tallerTiles);
  k_.loop(tiles, [&](Int tile) {
    if (tallerTiles.is(0))
      return body({tile, tile * height, height});
    body({.tile = tile,
          .firstPixel = tile * height + k_.min(tile, tallerTiles),
          .count = k_.select(k_.less(tile, tallerTiles), height + 1, height)});
  });
}

// Two heights are compiled. A tile that is shorter than both repeats its last pixel.
void PanelLoop::forEachHeight(const Rows &rows,
                              FunctionRef<void(const std::vector<Int> &)> body) const {
  int64_t tallest =
      std::max(full_.height + (full_.tallerTiles > 0), last_.height + (last_.tallerTiles > 0));
  auto withHeight = [&](int64_t height) {
    std::vector<Int> pixels;
    for (int64_t row = 0; row < height; ++row) {
      bool exists = row < shortest() || height == tallest;
      pixels.push_back(rows.firstPixel + (exists ? row : k_.min(row, rows.count - 1)));
    }
    body(pixels);
  };
  k_.when(
      shortest() == tallest ? k_.always() : k_.equal(rows.count, tallest),
      [&] { withHeight(tallest); }, [&] { withHeight(tallest - 1); });
}

int64_t PanelLoop::shortest() const { return std::min(full_.height, last_.height); }

Condition PanelLoop::hasRow(const Rows &rows, int64_t row) const {
  return row < shortest() ? k_.always() : k_.less(row, rows.count);
}

void PanelLoop::forEachWidth(FunctionRef<void(int64_t)> body) const {
  int64_t rest = runChannels_ % taskChannels_;
  k_.when(
      rest == 0 ? k_.always() : k_.less(taskInRun_, runChannels_ / taskChannels_),
      [&] { body(taskChannels_); }, [&] { body(rest); });
}

TileOperands PanelLoop::operandsFor(const Rows &rows, Pointer weights, int64_t bytes,
                                    int64_t distance) const {
  int64_t parts = std::min(full_.tiles, mostPrefetchingTiles);
  int64_t partBytes = ceilDiv(bytes, parts);
  distance = std::max(distance, shortestPrefetchDistance);
  return {.weights = weights,
          .upcoming = weights + (k_.min(rows.tile, parts - 1) * partBytes + distance),
          .prefetchBytes = partBytes,
          .isMemoryBound = !k_.target().isMicrocontroller && full_.tiles == 1 && full_.height <= 2};
}

} // namespace ingot::cpu
