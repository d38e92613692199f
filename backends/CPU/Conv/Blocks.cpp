#include "CPU/Conv/Blocks.h"

#include "CPU/Conversions.h"
#include "CPU/Expressions.h"
#include "Support/Arithmetic.h"
#include "Support/Memory.h"

#include <algorithm>

namespace ingot::cpu {
int64_t knob(const char *name, int64_t fallback) { const char *v = getenv(name); return v ? atoll(v) : fallback; }
namespace {

/// Leaves room in a 512 KiB level-2 cache for two panels of weights.
const int64_t preferredBlockBytes = knob("BB", 160) << 10;

/// Each block reads all the weights, and needs this many pixels to pay for that.
const int64_t fewestPixels = knob("FP", 48);

/// Pixels a multiple of this apart compete for the same few sets of the level-1 cache.
const int64_t conflictingStride = knob("CS", 1024);

class Stager {
public:
  Stager(Emitter &k, const ConvProblem &problem, const Blocks &blocks, const Block &block, Pointer x)
      : k_(k), problem_(problem), blocks_(blocks), block_(block), x_(x) {}

  void emit() { stageAxis(0, block_.input, block_.image, k_.always()); }

private:
  void stageAxis(size_t axis, Pointer target, Int pixel, Condition isInside) {
    if (axis == blocks_.extents.size())
      return k_.when(isInside, [&] { copyPixel(target, pixel); }, [&] { fillPixel(target); });
    const Window &window = problem_.window;
    Int origin = (axis == 0 ? block_.firstRow * window.strides[0] : 0) - window.padsBefore[axis];
    Int count = axis > 0 ? blocks_.extents[axis]
                         : k_.select(block_.isLast, blocks_.inputRowsFor(blocks_.rowsInLastBlock),
                                     blocks_.extents[0]);
    k_.loop(count, [&](Int index) {
      Int position = origin + index * blocks_.sampling[axis];
      Condition isStillInside = problem_.isPadded()
                                    ? k_.both(isInside, k_.within(position, problem_.input[axis]))
                                    : isInside;
      Pointer next = target + index * blocks_.byteStrides[axis];
      stageAxis(axis + 1, next, pixel * problem_.input[axis] + position, isStillInside);
    });
  }

  // Channels that only pad a group keep whatever they held: they are integers, and weigh zero.
  void copyPixel(Pointer target, Int pixel) {
    int64_t sourceBytes = byteSize(problem_.kind);
    int64_t targetBytes = byteSize(blocks_.kind);
    Pointer source = x_ + pixel * (problem_.inputChannels() * sourceBytes);
    int64_t runs = blocks_.channelsPerGroup == problem_.inputsPerGroup ? 1 : problem_.groups;
    int64_t runLength = problem_.inputChannels() / runs;
    k_.loop(runs, [&](Int run) {
      forEachVector(k_, runLength, width(), [&](Int first, int lanes) {
        Vec values = loadElements(source + (run * runLength + first) * sourceBytes, problem_.kind, lanes);
        values = k_.cast(values, blocks_.kind);
        k_.store(target + (run * blocks_.channelsPerGroup + first) * targetBytes, values);
      });
    });
  }

  void fillPixel(Pointer target) {
    forEachVector(k_, problem_.groups * blocks_.channelsPerGroup, width(), [&](Int first, int lanes) {
      k_.store(target + first * byteSize(blocks_.kind),
               k_.constant(blocks_.kind, lanes, static_cast<double>(problem_.padValue)));
    });
  }

  int width() const { return static_cast<int>(4 * k_.target().vectorBytes / byteSize(blocks_.kind)); }

  Emitter &k_;
  const ConvProblem &problem_;
  const Blocks &blocks_;
  const Block &block_;
  Pointer x_;
};

} // namespace

Blocks::Blocks(const ConvProblem &problem, const BlockFormat &format, int64_t mostPixels)
    : kind(format.kind), channelsPerGroup(roundUp(problem.inputsPerGroup, format.channelMultiple)) {
  isStaged = problem.isPadded() || kind != problem.kind || format.overreadBytes > 0 ||
             channelsPerGroup != problem.inputsPerGroup || knob("AS", 0);
  int64_t pixelBytes = problem.groups * channelsPerGroup * byteSize(kind);
  if (isStaged && !format.isDense && pixelBytes % conflictingStride == 0)
    pixelBytes += cacheLineBytes;

  const Window &window = problem.window;
  size_t rank = problem.size.size();
  for (size_t axis = 0; axis < rank; ++axis) {
    sampling.push_back(isStaged && problem.size[axis] == 1 ? window.strides[axis] : 1);
    strides.push_back(window.strides[axis] / sampling[axis]);
  }
  auto extentFor = [&](size_t axis, int64_t outputs) {
    return (outputs - 1) * strides[axis] + (problem.size[axis] - 1) * window.dilations[axis] + 1;
  };
  extents = problem.input;
  for (size_t axis = 1; isStaged && axis < rank; ++axis)
    extents[axis] = extentFor(axis, problem.output[axis]);
  byteStrides = stridesOf(extents);
  for (int64_t &stride : byteStrides)
    stride = checkedMultiply(stride, pixelBytes);

  int64_t rowsThatFit = (preferredBlockBytes / std::max<int64_t>(byteStrides[0], 1) - extentFor(0, 1)) / strides[0] + 1;
  int64_t rows = std::min(rowsThatFit, mostPixels / problem.pixelsPerRow());
  rows = std::max(rows, ceilDiv(fewestPixels, problem.pixelsPerRow()));
  // Rounding the number of blocks down, and sharing the rows out, leaves no short block.
  rowsPerBlock = ceilDiv(problem.output[0], std::max<int64_t>(1, (problem.output[0] + rows / 2) / rows));
  blocksPerImage = ceilDiv(problem.output[0], rowsPerBlock);
  rowsInLastBlock = problem.output[0] - (blocksPerImage - 1) * rowsPerBlock;
  extents[0] = extentFor(0, rowsPerBlock);
  if (isStaged)
    scratchBytes =
        roundUp(checkedMultiply(extents[0], byteStrides[0]) + format.overreadBytes, cacheLineBytes);
}

Block enterBlock(Emitter &k, const ConvProblem &problem, const Blocks &blocks, int64_t tasksPerBlock,
                 Pointer x) {
  Int number = k.task() / tasksPerBlock;
  Int inImage = number % blocks.blocksPerImage;
  Condition isLast = k.equal(inImage, blocks.blocksPerImage - 1);
  Block block{.image = problem.images == 1 ? 0 : number / blocks.blocksPerImage,
              .firstRow = inImage * blocks.rowsPerBlock,
              .rows = k.select(isLast, blocks.rowsInLastBlock, blocks.rowsPerBlock),
              .isLast = isLast,
              .input = k.scratch()};
  if (!blocks.isStaged) {
    Int inputRow = block.image * problem.input[0] + block.firstRow * blocks.strides[0];
    block.input = x + inputRow * blocks.byteStrides[0];
    return block;
  }
  Condition isAlreadyStaged = k.within(k.previousTask() - number * tasksPerBlock, tasksPerBlock);
  k.when(isAlreadyStaged, [] {}, [&] { Stager(k, problem, blocks, block, x).emit(); });
  return block;
}

} // namespace ingot::cpu
