#include "CPU/Conv/Generator.h"

#include "CPU/Conv/Tile.h"
#include "CPU/Expressions.h"
#include "Support/Arithmetic.h"
#include "Support/Memory.h"

#include <algorithm>
#include <array>

namespace ingot::cpu {
namespace {

/// Some tens of microseconds: long against handing out a task, short against a layer.
const int64_t multiplicationsPerTask = knob("MT", 1) << 20;

/// What both methods share: the block, the weights and the epilogue.
class ConvKernel {
public:
  ConvKernel(Emitter &k, const Group &group, int64_t tasksPerBlock)
      : conv(*group.anchor->as<PackedConv>()), problem(conv.problem),
        weights(k.argument(group.argumentFor(group.anchor->operands[1]))),
        block(enterBlock(k, problem, conv.blocks, tasksPerBlock,
                         k.argument(group.argumentFor(group.anchor->operands[0])))),
        taskInBlock(k.task() % tasksPerBlock),
        tasks(problem.images * conv.blocks.blocksPerImage * tasksPerBlock), k_(k),
        epilogue_(lowerToLoops(group)),
        firstPixel_(block.image * problem.pixelsPerImage() + block.firstRow * problem.pixelsPerRow()) {
    epilogue_.coalesce(0, epilogue_.parallelRank - 1);
  }

  /// Runs the epilogue on `channels` sums of one pixel of the block.
  void finish(Pointer sums, Int pixelInBlock, Int firstChannel, int64_t channels) const {
    Int pixel = firstPixel_ + pixelInBlock;
    size_t channelAxis = epilogue_.parallelRank - 1;
    std::vector<Int> coordinates = unflatten(pixel, std::span(epilogue_.extents).first(channelAxis));
    ElemKind kind = problem.sumKind();
    int width = k_.target().vectorBytes * k_.target().vectorRegisters / 32;
    forEachVector(k_, channels, width, [&](Int first, int lanes) {
      Positions positions{coordinates, channelAxis, lanes};
      Int channel = positions.coordinates.emplace_back(firstChannel + first);
      Vec accumulator = k_.load(sums + first * byteSize(kind), kind, lanes);
      storeResult(k_, epilogue_, positions, pixel * problem.outputChannels() + channel, accumulator);
    });
  }

  /// Fetches the line of each full-sized array that `finish` will touch first.
  void prefetchForFinish(Int pixelInBlock, Int channel) const {
    Int element = (firstPixel_ + pixelInBlock) * problem.outputChannels() + channel;
    k_.prefetch(k_.argument(epilogue_.resultArgument) +
                element * byteSize(epilogue_.result.back().kind));
    for (const Term &term : epilogue_.result)
      if (const auto *load = std::get_if<Term::Load>(&term.form); load && knob("PR", 1))
        if (load->address.strides == Index{problem.outputChannels(), 1})
          k_.prefetch(k_.argument(load->argument) + element * byteSize(term.kind));
  }

  const PackedConv &conv;
  const ConvProblem &problem;
  const Pointer weights;
  const Block block;
  const Int taskInBlock;
  const int64_t tasks;

private:
  Emitter &k_;
  LoopNest epilogue_;
  Int firstPixel_;
};

/// A block's pixels in tiles whose heights differ by one at most, so that none is nearly empty.
struct RowSplit {
  int64_t tiles, height, tallerTiles;

  RowSplit(int64_t pixels, int mostRows)
      : tiles(ceilDiv(pixels, mostRows)), height(pixels / tiles), tallerTiles(pixels % tiles) {}
  int64_t tallest() const { return height + (tallerTiles > 0); }
};

/// For each panel of the task, for each tile of the block: sum in registers, then finish.
class TiledGenerator {
public:
  TiledGenerator(Emitter &k, const Group &group, const PackedConv &conv, const Tiling &tiling)
      : k_(k), problem_(conv.problem), blocks_(conv.blocks), tiling_(tiling),
        full_(blocks_.rowsPerBlock * problem_.pixelsPerRow(), tiling.mostRows),
        last_(blocks_.rowsInLastBlock * problem_.pixelsPerRow(), tiling.mostRows),
        panelsPerTask_(choosePanelsPerTask()),
        kernel_(k, group, ceilDiv(tiling.panels, panelsPerTask_)),
        rowBytes_(tiling.width() * byteSize(problem_.sumKind())),
        sums_(k.stackBuffer(tiling.mostRows * rowBytes_)) {}

  Launch generate() {
    Condition isLast = kernel_.block.isLast;
    Int tiles = k_.select(isLast, last_.tiles, full_.tiles);
    Int height = k_.select(isLast, last_.height, full_.height);
    Int tallerTiles = k_.select(isLast, last_.tallerTiles, full_.tallerTiles);
    Int firstPanel = kernel_.taskInBlock * panelsPerTask_;
    k_.loop(firstPanel, k_.min(firstPanel + panelsPerTask_, tiling_.panels), 1, [&](Int panel) {
      k_.loop(tiles, [&](Int tile) {
        Int firstPixel = tile * height + k_.min(tile, tallerTiles);
        Int rows = k_.select(k_.less(tile, tallerTiles), height + 1, height);
        emitTileAndEpilogue(panel, tile, firstPixel, rows);
      });
    });
    return {.tasks = kernel_.tasks, .scratchBytes = blocks_.scratchBytes};
  }

private:
  /// Tasks share no cache line of the result, if its rows are aligned.
  int64_t choosePanelsPerTask() const {
    int64_t perPanel = blocks_.rowsPerBlock * problem_.pixelsPerRow() * tiling_.width() *
                       problem_.taps() * problem_.inputsPerGroup;
    int64_t panelsPerLine = ceilDiv(cacheLineBytes, tiling_.width() * byteSize(problem_.kind));
    return std::min(tiling_.panels, roundUp(ceilDiv(multiplicationsPerTask, perPanel), panelsPerLine));
  }

  void emitTileAndEpilogue(Int panel, Int tile, Int firstPixel, Int rows) {
    Int section = tiling_.panels == tiling_.panelsPerSection ? 0 : panel / tiling_.panelsPerSection;
    Int inSection = panel - section * tiling_.panelsPerSection;
    Int firstChannel = section * tiling_.sectionChannels + inSection * tiling_.width();

    // Two heights are compiled. A tile that has neither repeats its last pixel.
    int64_t tall = std::max(full_.tallest(), last_.tallest());
    int64_t shortest = std::min(full_.height, last_.height);
    Int group = tiling_.groupsPerPanel > 1 ? panel * tiling_.groupsPerPanel : section;
    Pointer input = kernel_.block.input + group * (blocks_.channelsPerGroup * byteSize(blocks_.kind));
    auto sum = [&](int64_t height) {
      TileOperands operands = weightsFor(panel, tile);
      for (int64_t row = 0; row < height; ++row) {
        Int pixel = firstPixel + (row < shortest || shortest + 1 >= tall ? row : k_.min(row, rows - 1));
        operands.pixels.push_back(input + offsetOf(pixel));
        if (knob("PO", 1))
        kernel_.prefetchForFinish(pixel, firstChannel);
      }
      emitTile(k_, problem_, blocks_, tiling_, operands);
    };
    k_.when(shortest == tall ? k_.always() : k_.equal(rows, tall), [&] { sum(tall); },
            [&] { sum(tall - 1); });

    auto finish = [&](int64_t channels) {
      k_.loop(rows, [&](Int row) {
        Pointer sums = sums_ + row * rowBytes_;
        kernel_.finish(sums, firstPixel + row, firstChannel, channels);
      });
    };
    int64_t wholePanels = tiling_.sectionChannels / tiling_.width();
    int64_t rest = tiling_.sectionChannels % tiling_.width();
    Condition isWhole = rest == 0 ? k_.always() : k_.less(wholePanels > 0 ? inSection : 0, wholePanels);
    k_.when(isWhole, [&] { finish(tiling_.width()); }, [&] { finish(rest); });
  }

  /// The first tiles each prefetch a part of the next panel, which comes from far away.
  TileOperands weightsFor(Int panel, Int tile) const {
    Int index = problem_.weightsPerImage ? kernel_.block.image * tiling_.panels + panel : panel;
    Pointer weights = kernel_.weights + index * tiling_.panelBytes;
    int64_t parts = std::min<int64_t>(full_.tiles, knob("PP", 16));
    int64_t partBytes = ceilDiv(tiling_.panelBytes, parts);
    return {.panel = weights,
            .sums = sums_,
            .upcoming = weights + (k_.min(tile, parts - 1) * partBytes + tiling_.panelBytes),
            .prefetchBytes = knob("PW", 1) ? partBytes : 0};
  }

  /// In bytes, from the block's input to the first input under a pixel's window.
  Int offsetOf(Int pixel) const {
    Int offset = 0;
    for (size_t axis = 0; Int coordinate : unflatten(pixel, problem_.output)) {
      offset = offset + coordinate * (blocks_.strides[axis] * blocks_.byteStrides[axis]);
      ++axis;
    }
    return offset;
  }

  Emitter &k_;
  const ConvProblem &problem_;
  const Blocks &blocks_;
  const Tiling &tiling_;
  RowSplit full_, last_;
  int64_t panelsPerTask_;
  ConvKernel kernel_;
  int64_t rowBytes_;
  Pointer sums_;
};

/// The scratch memory holds the staged block, the sums, and what the library wants.
Launch generateLibraryCall(Emitter &k, const Group &group, const PackedConv &conv,
                           const LibraryPlan &plan) {
  const ConvProblem &problem = conv.problem;
  ConvKernel kernel(k, group, problem.outputChannels() / plan.chunkChannels);
  int64_t pixelBytes = plan.chunkChannels * byteSize(problem.sumKind());
  int64_t sumsBytes =
      roundUp(conv.blocks.rowsPerBlock * problem.pixelsPerRow() * pixelBytes, cacheLineBytes);
  Pointer sums = k.scratch() + conv.blocks.scratchBytes;
  size_t buffers = group.operands.size() + 1;

  k.call(k.argument(buffers),
         std::array{k.argument(buffers + 1), kernel.block.input, kernel.weights, sums, sums + sumsBytes},
         std::array{kernel.block.rows, kernel.taskInBlock});
  Int firstChannel = kernel.taskInBlock * plan.chunkChannels;
  k.loop(kernel.block.rows * problem.pixelsPerRow(), [&](Int pixel) {
    kernel.finish(sums + pixel * pixelBytes, pixel, firstChannel, plan.chunkChannels);
  });
  return {kernel.tasks, conv.blocks.scratchBytes + sumsBytes + plan.scratchBytes, plan.routine};
}

} // namespace

Launch generateConv(Emitter &k, const Group &group) {
  const auto &conv = *group.anchor->as<PackedConv>();
  if (const auto *tiling = std::get_if<Tiling>(&conv.method))
    return TiledGenerator(k, group, conv, *tiling).generate();
  return generateLibraryCall(k, group, conv, std::get<LibraryPlan>(conv.method));
}

} // namespace ingot::cpu
