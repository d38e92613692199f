// Schedules the loop IR.

#include "GPU/Generators.h"
#include "GPU/Grids.h"
#include "GPU/Nests.h"
#include "GPU/Reductions.h"
#include "Support/Arithmetic.h"

namespace ingot::gpu {
namespace {

constexpr int tileSide = 32;

Launch mapVectors(Writer &k, const LoopNest &nest) {
  size_t last = nest.parallelRank - 1;
  int lanes = lanesAlong(nest.result, last, nest.extents[last]);
  // Where neighbours in a row gather, neighbouring rows may not: then a thread takes a whole row.
  bool takesRow = lanes == nest.extents[last] && gathersAlong(nest.result, last);
  while (!takesRow && lanes > 1 && product(nest.extents) / lanes < threadsToFill(k.target()) / 4)
    lanes /= 2;
  Shape vectors = nest.extents;
  vectors[last] /= lanes;
  return forEachPosition(k, vectors, [&](const std::vector<Text> &coordinates) {
    Formula(k, nest.result, ofVectors(k, coordinates, last, lanes)).store(nest);
  });
}

/// The axis along which loading is better than along the last, if both are long enough for tiles.
std::optional<size_t> findTransposedAxis(const LoopNest &nest) {
  size_t last = nest.parallelRank - 1;
  for (size_t axis = 0; axis < last; ++axis)
    if (std::min(nest.extents[axis], nest.extents[last]) > tileSide / 2 &&
        countGathers(nest.result, axis) < countGathers(nest.result, last))
      return axis;
  return std::nullopt;
}

/// Threads lie along `across` while they fill a tile, and along the last axis while they store it.
Launch transposeTiles(Writer &k, const LoopNest &nest, size_t across) {
  constexpr int rowsPerTurn = mostThreads / tileSide;
  size_t last = nest.parallelRank - 1;
  Shape tiles = nest.extents;
  for (size_t axis : {across, last})
    tiles[axis] = ceilDiv(tiles[axis], tileSide);
  // The spare column spreads a column over all banks.
  k.line("SHARED {} tile[{}][{}];", typeOf(nest.result.back().kind), tileSide, tileSide + 1);
  std::vector<Text> corner = unflatten(k, "BLOCK_X", tiles);
  Text column = k.define("Index", "column", fmt::format("THREAD % {}", tileSide));

  using Visit = FunctionRef<void(const Positions &, const Text &row, const Text &isValid)>;
  auto sweep = [&](size_t rowAxis, size_t columnAxis, Visit visit) {
    k.unrolled("turn", tileSide / rowsPerTurn, [&](const Text &turn) {
      Text row = k.define("Index", "row",
                          fmt::format("THREAD / {} + {} * {}", tileSide, turn, rowsPerTurn));
      Positions positions{corner};
      Text isValid;
      for (const auto &[axis, within] : {std::pair(rowAxis, row), std::pair(columnAxis, column)}) {
        Clamped at = clamp(k, "i", fmt::format("{} * {} + {}", corner[axis], tileSide, within),
                           tiles[axis] * tileSide, nest.extents[axis]);
        positions.coordinates[axis] = at.value;
        isValid = both(isValid, at.isValid);
      }
      visit(positions, row, isValid);
    });
  };
  sweep(last, across, [&](const Positions &positions, const Text &row, const Text &) {
    k.line("tile[{}][{}] = {};", row, column, Formula(k, nest.result, positions).evaluate()[0]);
  });
  k.line("BARRIER();");
  LoopNest copy = storingOnly(nest);
  sweep(across, last, [&](const Positions &positions, const Text &row, const Text &isValid) {
    Formula(k, copy.result, positions)
        .store(copy, {fmt::format("tile[{}][{}]", column, row)}, isValid);
  });
  return k.finish({.blocks = {product(tiles), 1, 1}, .threads = mostThreads});
}

/// Leaves as few axes as possible, but one of each sort that the nest has.
void simplifyAxes(LoopNest &nest) {
  nest.resultAddress = resultAddressOf(nest);
  nest.coalesce(nest.parallelRank, nest.extents.size());
  nest.coalesce(0, nest.parallelRank);
  if (nest.parallelRank == 0)
    nest.insertAxis(0, true);
  if (nest.reduction && nest.extents.size() == nest.parallelRank)
    nest.insertAxis(nest.parallelRank, false);
}

} // namespace

Candidate generateLoops(const Target &target, LoopNest nest, std::span<const Type> arguments) {
  simplifyAxes(nest);
  if (nest.reduction)
    return generateReduction(target, nest, arguments);
  Writer k(target, arguments);
  if (std::optional<size_t> axis = findTransposedAxis(nest))
    return {.method = "transposed tiles", .launches = {transposeTiles(k, nest, *axis)}};
  return {.launches = {mapVectors(k, nest)}};
}

} // namespace ingot::gpu
