#include "CPU/WeightsGradient/Multiplier.h"

#include "CPU/Conv/DotProducts.h"
#include "CPU/Expressions.h"
#include "CPU/Functions.h"
#include "Support/Arithmetic.h"

namespace ingot::cpu {
namespace {

using enum ElemKind;

Multiplier::Format formatFor(const Target &target, ElemKind kind) {
  int perRow = kind == BF16 ? 2 : 1;
  // A round should be long beside the loop's own work and the prefetching.
  int64_t rowsPerRound = target.vectorRegisters > 16 ? 4 : 8;
  constexpr int64_t rowsPerBlock = 64;
  return {.kind = kind,
          .positionsPerRow = perRow,
          .multiples = {rowsPerRound * perRow, 1, target.lanesOf(byteSize(arithmeticKind(kind)))},
          .usualPositions = rowsPerBlock * perRow};
}

} // namespace

// Beside the sums, a tile holds one row of x and one broadcast output.
VectorMultiplier::VectorMultiplier(const Target &target, ElemKind kind, int vectors)
    : Multiplier(formatFor(target, kind)), lanes_(static_cast<int>(format.multiples.columns)),
      vectors_(vectors), rows_(std::min(12, (target.vectorRegisters - vectors - 1) / vectors)) {}

double VectorMultiplier::cycles(const Extents &extents) const {
  auto steps = static_cast<double>(extents.positions) / format.positionsPerRow;
  auto ofTile = [&](int64_t rows, int64_t vectors) {
    constexpr double latency = 4;
    auto products = static_cast<double>(rows * vectors);
    auto loads = static_cast<double>(rows + vectors);
    double perStep = std::max({0.51 * products, 0.55 * loads, latency}) + 0.03 * loads;
    return products == 0 ? 0 : steps * perStep + 1.5 * products + 15;
  };
  auto ofPanel = [&](int64_t vectors) {
    int64_t wholeTiles = extents.outputs / rows_;
    return ofTile(rows_, vectors) * static_cast<double>(wholeTiles) +
           ofTile(extents.outputs % rows_, vectors);
  };
  int64_t vectors = extents.columns / lanes_;
  int64_t wholePanels = vectors / vectors_;
  return ofPanel(vectors_) * static_cast<double>(wholePanels) + ofPanel(vectors % vectors_);
}

// A panel of x stays in the level-1 cache while the outputs pass.
void VectorMultiplier::emit(Emitter &k, const Extents &extents, const Operands &operands) const {
  int64_t wordBytes = byteSize(arithmeticKind(format.kind));
  int width = vectors_ * lanes_;
  int64_t tilesPerPanel = ceilDiv(extents.outputs, rows_);
  int64_t roundsPerTile = extents.positions / format.multiples.positions;
  int64_t rounds = ceilDiv(extents.columns, width) * tilesPerPanel * roundsPerTile;
  forEachVector(k, extents.columns, width, [&](Int column, int columns) {
    forEachVector(k, extents.outputs, rows_, [&](Int output, int rows) {
      Operands corner = operands;
      corner.x.first = operands.x.first + column * wordBytes;
      corner.gradient.first = operands.gradient.first + output * wordBytes;
      corner.sums.first = operands.sums.row(output) + column * wordBytes;
      Int firstRound = (column / width * tilesPerPanel + output / rows_) * roundsPerTile;
      emitTile(k, rows, columns / lanes_, corner,
               [&](Int round) { operands.prefetch(firstRound + round, rounds); });
    });
  });
}

// A block's sums start from zero, which loses fewer digits than one long sum.
void VectorMultiplier::emitTile(Emitter &k, int rows, int vectors, const Operands &operands,
                                FunctionRef<void(Int)> prefetch) const {
  ElemKind word = arithmeticKind(format.kind);
  int64_t vectorBytes = lanes_ * byteSize(word);
  std::vector<Variable> sums;
  for (int index = 0; index < rows * vectors; ++index)
    sums.emplace_back(k.constant(word, lanes_, 0));

  int64_t steps = format.multiples.positions / format.positionsPerRow;
  k.loop(operands.positions / format.multiples.positions, [&](Int round) {
    prefetch(round);
    Pointer xRows = operands.x.row(round * steps);
    Pointer gradientRows = operands.gradient.row(round * steps);
    for (int64_t step = 0; step < steps; ++step) {
      std::vector<Vec> x;
      for (int column = 0; column < vectors; ++column)
        x.push_back(
            k.loadInOrder(xRows + (step * operands.x.pitch + column * vectorBytes), word, lanes_));
      for (int row = 0; row < rows; ++row) {
        Pointer factor = gradientRows + (step * operands.gradient.pitch + row * byteSize(word));
        Vec gradient = k.broadcast(k.load(factor, word, 1), lanes_);
        for (int column = 0; column < vectors; ++column) {
          const Variable &sum = sums[row * vectors + column];
          sum.set(format.kind == BF16 ? addWordProducts(sum.get(), gradient, x[column])
                                      : multiplyAdd(gradient, x[column], sum.get()));
        }
      }
    }
  });

  auto storeSums = [&](bool adds) {
    for (int index = 0; index < rows * vectors; ++index) {
      Pointer address = operands.sums.first +
                        (index / vectors * operands.sums.pitch + index % vectors * vectorBytes);
      Vec sum = sums[index].get();
      k.store(address, adds ? sum + k.load(address, word, lanes_) : sum);
    }
  };
  k.when(operands.isFirst, [&] { storeSums(false); }, [&] { storeSums(true); });
}

} // namespace ingot::cpu
