#include "CPU/Conv/Direct.h"
#include "CPU/Conv/DotProducts.h"
#include "CPU/Conv/Methods.h"
#include "CPU/Conv/Outliers.h"

#include <utility>

namespace ingot::cpu {
namespace {

using enum ElemKind;

/// A register tile whose registers hold the 16-bit sums of a chain. The 32-bit sums are in memory.
class ChainTile {
public:
  /// `offsets` has the i32 distance of each word's input from the start of a window.
  ChainTile(Emitter &k, const ChainLayout &layout, const TileOperands &operands, Pointer offsets)
      : k_(k), layout_(layout), tiling_(layout.tiling), operands_(operands), offsets_(offsets) {}

  void emit() const {
    int64_t wholeChains = layout_.words() / layout_.chainWords;
    k_.loop(wholeChains, [&](Int chain) { emitChain(chain, layout_.chainWords); });
    if (wholeChains < layout_.chains())
      emitChain(wholeChains, layout_.words() % layout_.chainWords);
  }

private:
  std::vector<Vec> loadRow(Pointer address, ElemKind kind) const {
    int vectorBytes = k_.target().vectorBytes;
    std::vector<Vec> row;
    for (int64_t column = 0; column < tiling_.vectors; ++column)
      row.push_back(k_.loadInOrder(address + column * vectorBytes, kind,
                                   static_cast<int>(vectorBytes / byteSize(kind))));
    return row;
  }

  void emitChain(Int chain, int64_t words) const {
    prefetchShare(k_, operands_, chain, layout_.chains());
    Pointer weights = operands_.weights + chain * layout_.chainBytes();
    int64_t rowsRead = 0;
    auto nextRow = [&](ElemKind kind) {
      return loadRow(weights + ++rowsRead * tiling_.rowBytes(), kind);
    };
    std::vector<Vec> centres = layout_.isCentred ? nextRow(I16) : std::vector<Vec>();
    Pointer offsets = offsets_ + chain * (layout_.chainWords * wordBytes);
    std::vector<Vec> sums;
    for (int64_t step = 0; step < words; ++step) {
      Int offset = k_.asInt(k_.cast(k_.load(offsets + step * wordBytes, U32, 1), I64));
      std::vector<Vec> w = nextRow(I8);
      Pointer totals = operands_.sums;
      for (size_t index = 0; Pointer row : operands_.rows) {
        Vec x = k_.bitcast(k_.broadcast(k_.load(row + offset, I32, 1), tiling_.lanes), U8);
        for (int column = 0; column < tiling_.vectors; ++column, ++index) {
          Vec products = bytePairProducts(x, w[column]);
          if (step > 0)
            sums[index] = sums[index] + products;
          else
            sums.push_back(layout_.isCentred ? products + centres[column] : products);
          if (step == words - 1)
            widen(sums[index], totals + column * k_.target().vectorBytes);
        }
        totals = totals + operands_.sumsStride;
      }
    }
  }

  void widen(Vec sum, Pointer total) const {
    Vec wide = pairProducts(sum, k_.constantLike(sum, 1));
    k_.store(total, wide + k_.load(total, I32, wide.lanes));
  }

  Emitter &k_;
  const ChainLayout &layout_;
  const Tiling &tiling_;
  const TileOperands &operands_;
  Pointer offsets_;
};

Launch generateChains(Emitter &k, const Group &group, const ChainLayout &layout, OutlierPlan plan) {
  DirectLoop loop(k, group, layout.tiling, layout.panelBytes());
  OutlierEmitter outliers(k, plan, loop.block(), layout.tiling, loop.panelsPerTask(),
                          anchorOperand(k, group, 2));
  loop.emit([&](const PanelLoop::Panel &panel) { outliers.startPanel(panel); },
            [&](const PanelLoop::Panel &panel, const std::vector<Int> &pixels,
                const TileOperands &operands) {
              outliers.startTile(panel, pixels, operands);
              Pointer offsets =
                  anchorOperand(k, group, 3) + panel.index * (layout.words() * wordBytes);
              ChainTile(k, layout, operands, offsets).emit();
            });
  return {.tasks = loop.block().tasks, .scratchBytes = outliers.scratchBytes()};
}

/// Where channels do not fill their words, a line of the window is read as one tap with all of
/// them.
ConvProblem withLinesAsTaps(ConvProblem problem) {
  if (problem.groups == 1 && problem.inputsPerGroup % wordBytes != 0 && problem.size.size() > 1 &&
      problem.window.dilations.back() == 1)
    problem.inputsPerGroup *= std::exchange(problem.size.back(), 1);
  return problem;
}

/// Turns the number of each word into its distance from the start of a window.
Tensor offsetsOf(Tensor order, const ChainLayout &layout, const Blocks &blocks) {
  Index offsets;
  forEachIndex(layout.problem.size, [&](const Index &tap) {
    for (int64_t word = 0; word < layout.tiling.wordsPerGroup; ++word)
      offsets.push_back(dot(tap, blocks.tapStrides) + word * wordBytes);
  });
  for (int32_t &word : order.elements<int32_t>())
    word = static_cast<int32_t>(offsets[word]);
  return order;
}

Value lowerChains(const Layer &layer, const Tensor &weights, const ChainLayout &layout,
                  OutlierPlan plan) {
  BlockFormat format = layout.tiling.format;
  BlockPixels pixels =
      DirectLoop::blockPixels(layer.problem, layout.tiling.panels * layout.panelBytes());
  if (layout.problem.size != layer.problem.size)
    format = {.kind = U8, .isDense = true, .overreadBytes = wordBytes};
  if (plan == OutlierPlan::InColumns) {
    // Columns are read 16 channels at a time, and share the cache with the block.
    format.overreadBytes = layer.problem.inputsPerGroup % 16 == 0 ? 0 : 16;
    pixels.most = std::min(pixels.most, (200 << 10) / (layout.words() * wordBytes));
  }
  Blocks blocks(layer.problem, format, pixels);
  ChainWeights packed = packChains(layout, weights);
  return layer.run(
      blocks,
      [=](Emitter &k, const Group &group) { return generateChains(k, group, layout, plan); },
      {layer.b.constant(packed.panels),
       layer.b.constant(
           encodeOutliers(plan, layout.problem, blocks, layout.tiling, packed.outliers)),
       layer.b.constant(offsetsOf(std::move(packed.order), layout, blocks))});
}

/// Measured: for a product, for each chain's start and widening, and for a tile's.
double cyclesPerProduct(const ChainLayout &layout) {
  double perChain = layout.isCentred ? 0.72 : 0.43;
  return 0.63 + (perChain * static_cast<double>(layout.chains()) + 4) /
                    static_cast<double>(layout.words());
}

/// The words of a chain and whether it is centred: those that win for some weights.
constexpr std::array<std::pair<int64_t, bool>, 7> chainKinds = {
    {{3, false}, {4, false}, {5, false}, {3, true}, {4, true}, {6, true}, {8, true}}};

} // namespace

void proposeByteChains(const Layer &layer, Candidates &candidates) {
  ConvProblem problem = withLinesAsTaps(layer.problem);
  if (!problem.isInteger() || layer.target.dot != Target::DotInstruction::Pmaddwd ||
      !layer.hasConstantWeights() || !fitsOutlierList(layer.problem))
    return;
  Tiling tiling(problem, layer.target, I8, {.channelsPerWord = 4});
  if (tiling.groupsPerPanel > 1)
    return;
  Tensor weights = layer.constantWeights();
  auto panelPixels = static_cast<double>(tiling.panels * problem.images * problem.pixelsPerImage());
  for (auto [words, isCentred] : chainKinds) {
    ChainLayout layout{problem, tiling, words, isCentred};
    double outliers = outliersPerPanel(layout, weights);
    double cycles = tiling.cyclesFor(problem, cyclesPerProduct(layout), layout.panelBytes());
    auto propose = [&](OutlierPlan plan, const char *name) {
      candidates.push_back(
          {fmt::format("chains of {}{}, {}", layout.chainWords, layout.isCentred ? " centred" : "",
                       name),
           cycles + panelPixels * outlierCycles(plan, layout, outliers),
           [=](const Layer &chosen) { return lowerChains(chosen, weights, layout, plan); }});
    };
    propose(OutlierPlan::Singly, "singly");
    if (problem.groups == 1 && problem.size == layer.problem.size)
      propose(OutlierPlan::InColumns, "columns");
  }
}

} // namespace ingot::cpu
