#include "GPU/Conv/TileEpilogue.h"

#include "GPU/Conv/SlabProducts.h"

#include <algorithm>
#include <numeric>

namespace ingot::gpu {
namespace {

using fmt::format;

/// A position in a tile that may reach past the end. Loads then read `safe` instead.
struct Clamped {
  Text safe, isInside;

  Clamped(Writer &k, const Text &position, int64_t extent, int tile)
      : safe(k.define("Index", "position", position)), isInside("true") {
    if (extent % tile == 0)
      return;
    isInside = k.define("bool", "isInside", format("{} < {}", safe, extent));
    safe = k.define("Index", "position", format("{} ? {} : 0", isInside, safe));
  }
};

} // namespace

TileEpilogue::TileEpilogue(Writer &k, const ConvStep &step, const TileGrid &grid, LoopNest nest)
    : step_(step), grid_(grid), nest_(std::move(nest)) {
  nest_.coalesce(0, nest_.parallelRank - 1);
  size_t channelAxis = nest_.parallelRank - 1;

  struct Row {
    std::vector<Text> coordinates;
    Text isInside;
  };
  std::vector<Row> rows;
  Text matrix =
      grid.splitsInMemory ? format("(Index(blockIdx.z) * {} + matrix)", grid.matrices) : "matrix";
  for (int index = 0; index < 2 * grid.fragmentsPerWarp(); ++index) {
    int offset = index / 2 * fragmentPitch(grid) + index % 2 * 8;
    Clamped row(k, format("firstRow + warpRow + lane / 4 + {}", offset), grid.rowsPerMatrix,
                grid.rows);
    Text pixel =
        k.define("Index", "pixel", format("{} * {} + {}", matrix, grid.rowsPerMatrix, row.safe));
    rows.push_back(
        {unflatten(k, pixel, std::span(nest_.extents).first(channelAxis)), row.isInside});
  }

  int64_t outputs = step.problem().outputsPerGroup;
  int run = grid.runChannels;
  auto lanes = static_cast<int>(std::gcd<int64_t>(run, outputs));
  for (int first = 0; first < grid.columnsPerWarp() / 4; first += lanes) {
    Clamped column(k,
                   format("firstColumn + warpColumn + lane % 4 * {} + {}", run,
                          first / run * 4 * run + first % run),
                   outputs, grid.columns);
    Text channel = k.define("Index", "channel", format("group * {} + {}", outputs, column.safe));
    std::vector<Piece> &pieces = pieces_.emplace_back();
    for (int index = 0; const Row &row : rows) {
      Positions positions{row.coordinates, channelAxis, lanes};
      positions.coordinates.push_back(channel);
      Lanes sums;
      for (int product = 0; product < std::ssize(step.products()); ++product)
        for (int own = first; own < first + lanes; ++own)
          sums.push_back(product >= grid.sumSets
                             ? "-0.0f" // Adding it changes nothing.
                             : format("sums[{}][{}]", product * grid.fragmentsPerWarp() + index / 2,
                                      own / 2 * 4 + index % 2 * 2 + own % 2));
      pieces.push_back({Formula(k, nest_.result, positions), sums,
                        format("{} && {}", row.isInside, column.isInside)});
      ++index;
    }
  }
}

bool TileEpilogue::variesByPixel(const Term::Load &load) const {
  return std::ranges::any_of(std::span(load.address.strides).first(nest_.parallelRank - 1),
                             [](int64_t stride) { return stride != 0; });
}

void TileEpilogue::loadEarly() {
  // A small tile has the registers for all its loads, and nothing else to hide them behind.
  constexpr int fewSums = 16;
  for (std::vector<Piece> &pieces : pieces_)
    for (Piece &piece : pieces)
      piece.formula.loadEarly([&](const Term::Load &load) {
        return variesByPixel(load)
                   ? step_.arguments[load.argument].size() == step_.arguments.back().size()
                   : grid_.resultsPerThread() <= fewSums && &piece == pieces.data();
      });
}

void TileEpilogue::store() {
  for (std::vector<Piece> &pieces : pieces_) {
    pieces[0].formula.loadEarly([&](const Term::Load &load) { return !variesByPixel(load); });
    for (Piece &piece : pieces) {
      piece.formula.shareLoads(pieces[0].formula);
      piece.formula.store(nest_, piece.sums, piece.isInside);
    }
  }
}

} // namespace ingot::gpu
