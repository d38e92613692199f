// The costs here are derived from Intel's published figures for Sapphire Rapids, not measured.
#include "CPU/Conv/AmxTiles.h"
#include "CPU/Transposition.h"
#include "CPU/WeightsGradient/Direct.h"
#include "CPU/WeightsGradient/Methods.h"
#include "Support/Memory.h"

namespace ingot::cpu {
namespace {

using enum ElemKind;

/// Every tile is a square of words. A word of an operand is a pair of positions.
constexpr int side = Tiles::mostRows;
constexpr int64_t wordBytes = 4;
constexpr int64_t positionsPerStep = 2 * side;
/// Two tiles of outputs by two of columns sum at a time.
constexpr int64_t patchSide = 2 * side;
constexpr int firstGradientTile = 4;
constexpr int firstXTile = 6;

/// x has the form that the instruction wants, and the gradient is transposed first.
class AmxMultiplier final : public Multiplier {
public:
  AmxMultiplier() : Multiplier({BF16, 2, {positionsPerStep, patchSide, patchSide}, 256}) {}

  double cycles(const Extents &extents) const override {
    constexpr double perStep = 4 * side * 1.5;
    constexpr double toMoveSums = 200;
    constexpr double toTransposeATile = 80;
    constexpr double toConfigure = 300;
    auto steps = static_cast<double>(ceilDiv(extents.positions, positionsPerStep));
    auto tilesOfOutputs = static_cast<double>(ceilDiv(extents.outputs, side));
    return static_cast<double>(patchesIn(extents)) * (steps * perStep + toMoveSums) +
           steps * tilesOfOutputs * toTransposeATile + toConfigure;
  }

  int64_t scratchBytes(const Extents &extents) const override {
    return patchSide * transposedPitch(extents);
  }

  void emit(Emitter &k, const Extents &extents, const Operands &operands) const override {
    TileConfiguration configuration;
    for (int tile = 0; tile < Tiles::count; ++tile)
      configuration.set(tile, side, side * wordBytes);
    Tiles tiles(k, configuration);
    Matrix transposed{operands.scratch, transposedPitch(extents)};
    int64_t mostSteps = extents.positions / positionsPerStep;
    k.loop(0, extents.outputs, patchSide, [&](Int output) {
      transposeGradient(k, operands, output, transposed);
      k.loop(0, extents.columns, patchSide, [&](Int column) {
        Int patch = output / patchSide * (extents.columns / patchSide) + column / patchSide;
        Operands corner = operands;
        corner.x.first = operands.x.first + column * wordBytes;
        corner.gradient = transposed;
        corner.sums.first = operands.sums.row(output) + column * wordBytes;
        emitPatch(k, tiles, corner, [&](Int step) {
          operands.prefetch(patch * mostSteps + step, patchesIn(extents) * mostSteps);
        });
      });
    });
    tiles.release();
  }

private:
  static int64_t patchesIn(const Extents &extents) {
    return extents.outputs / patchSide * (extents.columns / patchSide);
  }

  static int64_t transposedPitch(const Extents &extents) {
    return (extents.positions / 2 * wordBytes) | cacheLineBytes;
  }

  /// The outputs of one row of patches.
  static void transposeGradient(Emitter &k, const Operands &operands, Int firstOutput,
                                const Matrix &transposed) {
    k.loop(0, operands.positions / 2, side, [&](Int pair) {
      k.loop(0, patchSide, side, [&](Int output) {
        Pointer from = operands.gradient.row(pair) + (firstOutput + output) * wordBytes;
        Pointer to = transposed.row(output) + pair * wordBytes;
        std::vector<Vec> rows;
        for (int row = 0; row < side; ++row)
          rows.push_back(k.load(from + row * operands.gradient.pitch, U32, side));
        for (int64_t row = 0; Vec words : transposeSquares(rows))
          k.store(to + row++ * transposed.pitch, words);
      });
    });
  }

  static void emitPatch(Emitter &k, const Tiles &tiles, const Operands &operands,
                        FunctionRef<void(Int)> prefetch) {
    auto sumsOf = [&](int tile) {
      return operands.sums.row(tile / 2 * side) + tile % 2 * side * wordBytes;
    };
    for (int tile = 0; tile < firstGradientTile; ++tile)
      k.when(
          operands.isFirst, [&] { tiles.zero(tile); },
          [&] { tiles.load(tile, sumsOf(tile), operands.sums.pitch, Tiles::Reuse::Late); });
    k.loop(operands.positions / positionsPerStep, [&](Int step) {
      for (int half = 0; half < 2; ++half) {
        tiles.load(firstGradientTile + half,
                   operands.gradient.row(half * side) + step * (side * wordBytes),
                   operands.gradient.pitch, Tiles::Reuse::Soon);
        tiles.load(firstXTile + half, operands.x.row(step * side) + half * side * wordBytes,
                   operands.x.pitch, Tiles::Reuse::Late);
      }
      for (int tile = 0; tile < firstGradientTile; ++tile)
        tiles.multiply(tile, firstGradientTile + tile / 2, firstXTile + tile % 2, BF16);
      prefetch(step);
    });
    for (int tile = 0; tile < firstGradientTile; ++tile)
      tiles.store(tile, sumsOf(tile), operands.sums.pitch);
  }
};

} // namespace

void proposeAmxGradient(const Layer &layer, Candidates &candidates) {
  if (layer.problem.kind == BF16 && layer.target.amx.bf16)
    candidates.push_back(
        DirectGradientPlan(layer, std::make_shared<AmxMultiplier>()).asCandidate("amx bf16"));
}

} // namespace ingot::cpu
