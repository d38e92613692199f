#include "CPU/Conv/Direct.h"

#include "CPU/Conv/Methods.h"
#include "CPU/Conv/Panels.h"
#include "Support/Arithmetic.h"
#include "Support/Memory.h"

#include <bit>
#include <utility>

namespace ingot::cpu {
namespace {

/// An epilogue is quickest on long runs of channels, and two threads should not write to one cache
/// line. Against that, a task should be short beside a layer, and its weights stay in the cache.
int64_t choosePanelsPerTask(const Target &target, const PackedConv &conv, const Tiling &tiling,
                            int64_t panelBytes) {
  int64_t mostChannels = target.isMicrocontroller ? 16 : 256; // Their sums are on the stack.
  constexpr int64_t usualMultiplications = 1 << 20;
  constexpr int64_t mostWeightBytes = 128 << 10;
  const ConvProblem &problem = conv.problem;
  int64_t perPanel = conv.blocks.rowsPerBlock * problem.pixelsPerRow() * tiling.width() *
                     problem.taps() * problem.inputsPerGroup;
  int64_t wanted =
      std::max(ceilDiv(cacheLineBytes, tiling.width()), usualMultiplications / perPanel);
  int64_t most = std::min({mostChannels / tiling.width(), mostWeightBytes / panelBytes, wanted});
  if (tiling.panels <= most + most / 2)
    return tiling.panels;
  return static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(1, most)));
}

/// What the sums of each panel lose when the input is shifted to signed bytes.
Value lostByShift(Builder &b, Value panels) {
  return b.reduceSum(b.cast(panels, ElemKind::I32), {1, 3}) *
         b.scalar(ElemKind::I32, signedBytesShift);
}

/// Where a pixel's channels do not fill whole words, as in a stem, the taps along the last axis are
/// one run of channels. That takes fewer words, and staging need not pad each pixel.
ConvProblem withJoinedTaps(ConvProblem problem, const Target &target) {
  if (problem.isInteger() && !target.isMicrocontroller && problem.groups == 1 &&
      problem.inputsPerGroup % target.channelsPerWord != 0 && problem.window.dilations.back() == 1)
    problem.inputsPerGroup *= std::exchange(problem.size.back(), 1);
  return problem;
}

Value lowerDirect(Layer layer, const ConvProblem &joined, const Tiling &tiling) {
  int64_t panelBytes = joined.taps() * tiling.bytesPerTap();
  bool isShifted = tiling.format.kind == ElemKind::I8;
  auto generate = [=](Emitter &k, const Group &group) -> Launch {
    DirectLoop loop(k, group, tiling, panelBytes);
    loop.emit([](const auto &) {},
              [&](const PanelLoop::Panel &panel, const auto &, TileOperands operands) {
                operands.taps = joined.size;
                if (isShifted)
                  operands.initialSums =
                      anchorOperand(k, group, 2) + loop.inAllSets(panel) * tiling.rowBytes();
                emitTile(k, tiling, operands);
              });
    return {.tasks = loop.block().tasks,
            .scratchBytes = loop.block().conv.blocks.scratchBytes,
            .method = loop.finishesInTile() ? " in-tile" : ""};
  };
  Value weights = layer.canonicalWeights();
  weights = layer.b.reshape(
      weights, {weights.shape()[0], weights.shape()[1], joined.taps(), joined.inputsPerGroup});
  Values packed = {packPanels(layer.b, weights, tiling.sectionChannels, tiling.width(),
                              tiling.format.channelMultiple)};
  if (isShifted)
    packed.push_back(lostByShift(layer.b, packed[0]));
  BlockPixels pixels = layer.target.isMicrocontroller
                           ? BlockPixels{.fewest = tiling.mostRows, .most = 16}
                           : DirectLoop::blockPixels(layer.problem, tiling.panels * panelBytes);
  BlockFormat format = tiling.format;
  if (joined.size != layer.problem.size)
    format = {.kind = format.kind, .isDense = true, .overreadBytes = byteSize(tiling.wordKind())};
  layer.keepsSums = true;
  return layer.run(Blocks(layer.problem, format, pixels), generate, packed);
}

} // namespace

BlockPixels DirectLoop::blockPixels(const ConvProblem &problem, int64_t weightBytes) {
  // Threads share even a small layer by its rows, as they do its neighbours, if its weights stay in
  // the cache. Each then finds its input where it left it.
  if (problem.isPointwise() && problem.images * problem.pixelsPerImage() <= 1024 &&
      weightBytes <= (256 << 10))
    return {.fewest = 48, .most = 56};
  // Each block reads all the weights. If they are large, the input should leave the cache instead.
  return {.fewest = weightBytes > (4 << 20) ? 192 : 48, .most = 256};
}

DirectLoop::DirectLoop(Emitter &k, const Group &group, const Tiling &tiling, int64_t panelBytes)
    : k_(k), tiling_(tiling), panelBytes_(panelBytes),
      panelsPerTask_(
          choosePanelsPerTask(k.target(), *group.anchor->as<PackedConv>(), tiling, panelBytes)),
      loop_(k, group, tiling, panelsPerTask_), epilogue_(k, group) {
  epilogue_.startSums(loop_);
}

Int DirectLoop::inAllSets(const PanelLoop::Panel &panel) const {
  Int set = block().conv.problem.weightsPerImage ? block().image : 0;
  return set * tiling_.panels + panel.index;
}

// The way through memory would take much of a short sum's time.
bool DirectLoop::finishesInTile() const {
  constexpr int64_t mostSteps = 256;
  return block().conv.problem.taps() * tiling_.wordsPerGroup <= mostSteps &&
         tiling_.sectionChannels % tiling_.width() == 0 && epilogue_.fitsBesideTile();
}

// They may have to come from another core, which takes longer than this tile's sums.
void DirectLoop::prefetchNextResults(Int pixel, int64_t height, Int channel,
                                     TileOperands &operands) const {
  if (!epilogue_.outgrowsCaches())
    return epilogue_.prefetch(pixel + height, height, channel, tiling_.width());
  operands.alongside = [=, this](Int round, int64_t rounds) {
    epilogue_.prefetchShare(pixel + height, height, channel, tiling_.width(), round, rounds);
  };
}

void DirectLoop::emit(
    FunctionRef<void(const PanelLoop::Panel &)> startPanel,
    FunctionRef<void(const PanelLoop::Panel &, const std::vector<Int> &, const TileOperands &)> sum)
    const {
  const Block &block = loop_.block();
  const Blocks &blocks = block.conv.blocks;
  int64_t sumsStride = panelsPerTask_ * tiling_.rowBytes();
  Pointer sums = k_.stackBuffer(tiling_.mostRows * sumsStride);

  loop_.forEachPanel(startPanel);
  loop_.forEachTile([&](const PanelLoop::Rows &rows) {
    loop_.forEachHeight(rows, [&](const std::vector<Int> &pixels) {
      std::vector<Pointer> windows;
      for (Int pixel : pixels)
        windows.push_back(block.windowOf(pixel));
      loop_.forEachPanel([&](const PanelLoop::Panel &panel) {
        Pointer weights = block.weights + inAllSets(panel) * panelBytes_;
        TileOperands operands =
            loop_.operandsFor(rows, weights, panelBytes_, panelsPerTask_ * panelBytes_);
        for (Pointer window : windows)
          operands.rows.push_back(window +
                                  panel.group * (blocks.channelsPerGroup * byteSize(blocks.kind)));
        operands.taps = block.conv.problem.size;
        operands.tapStrides = blocks.tapStrides;
        operands.sums = sums + panel.inTask * tiling_.rowBytes();
        operands.sumsStride = sumsStride;
        Int pixel = block.firstPixel + rows.firstPixel;
        Int channel = loop_.firstChannel() + panel.inTask * tiling_.width();
        prefetchNextResults(pixel, std::ssize(pixels), channel, operands);
        if (finishesInTile())
          operands.finish = [&](int64_t row, int64_t inPanel, Vec vector) {
            k_.when(loop_.hasRow(rows, row),
                    [&] { epilogue_.emit(vector, pixel + row, channel + inPanel); });
          };
        sum(panel, pixels, operands);
      });
    });
    if (finishesInTile())
      return;
    loop_.forEachWidth([&](int64_t channels) {
      k_.loop(rows.count, [&](Int row) {
        Int pixel = block.firstPixel + rows.firstPixel + row;
        epilogue_.emit(sums + row * sumsStride, pixel, loop_.firstChannel(), channels);
      });
    });
  });
}

void proposeDirect(const Layer &layer, Candidates &candidates) {
  int mostVectors = layer.target.vectorRegisters / 8 + 1;
  ConvProblem joined = withJoinedTaps(layer.problem, layer.target);
  for (int vectors = 1; vectors <= mostVectors; ++vectors) {
    Tiling tiling(joined, layer.target, layer.weights.kind(), {.vectors = vectors});
    if (tiling.vectors == vectors)
      candidates.push_back(
          {"direct " + tiling.name(),
           tiling.cyclesFor(joined, tiling.cyclesPerProduct(),
                            joined.taps() * tiling.bytesPerTap()),
           [=](const Layer &chosen) { return lowerDirect(chosen, joined, tiling); }});
  }
}

} // namespace ingot::cpu
