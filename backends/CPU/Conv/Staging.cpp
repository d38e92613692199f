#include "CPU/Conv/Staging.h"

#include "CPU/Conversions.h"
#include "CPU/Expressions.h"

namespace ingot::cpu {
namespace {

class Stager {
public:
  Stager(Emitter &k, const ConvProblem &problem, const Blocks &blocks, const Block &block,
         Pointer x)
      : k_(k), problem_(problem), blocks_(blocks), block_(block), x_(x) {}

  void emit() { stageAxis(0, block_.input, block_.image, k_.always()); }

private:
  void stageAxis(size_t axis, Pointer target, Int pixel, Condition isInside) {
    if (axis == blocks_.extents.size())
      return k_.when(
          isInside, [&] { copyPixels(target, pixel, 1); }, [&] { fillPixels(target, 1); });
    if (axis > 0 && axis == blocks_.extents.size() - 1 && hasDenseLines())
      return stageLine(target, pixel * problem_.input.back(), isInside);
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

  bool hasDenseLines() const {
    return blocks_.sampling.back() == 1 &&
           blocks_.byteStrides.back() == problem_.inputChannels() * byteSize(blocks_.kind);
  }

  void stageLine(Pointer target, Int firstPixel, Condition isInside) {
    int64_t length = blocks_.extents.back();
    int64_t begin = std::min(problem_.window.padsBefore.back(), length);
    int64_t end = std::min(begin + problem_.input.back(), length);
    k_.when(
        isInside,
        [&] {
          fillPixels(target, begin);
          copyPixels(target + begin * blocks_.byteStrides.back(), firstPixel, end - begin);
          fillPixels(target + end * blocks_.byteStrides.back(), length - end);
        },
        [&] { fillPixels(target, length); });
  }

  // Channels that only pad a group keep whatever they held: they are integers, and weigh zero.
  void copyPixels(Pointer target, Int pixel, int64_t count) {
    int64_t sourceBytes = byteSize(problem_.kind);
    int64_t targetBytes = byteSize(blocks_.kind);
    Pointer source = x_ + pixel * (problem_.inputChannels() * sourceBytes);
    int64_t runs = blocks_.channelsPerGroup == problem_.inputsPerGroup ? 1 : problem_.groups;
    int64_t runLength = count * problem_.inputChannels() / runs;
    k_.loop(runs, [&](Int run) {
      forEachVector(k_, runLength, width(), [&](Int first, int lanes) {
        Vec values = k_.load(source + (run * runLength + first) * sourceBytes,
                             memoryKind(problem_.kind), lanes);
        if (isShifted())
          values = values - k_.constantLike(values, signedBytesShift);
        else if (blocks_.kind != problem_.kind)
          values = k_.cast(fromMemory(values, problem_.kind), blocks_.kind);
        k_.store(target + (run * blocks_.channelsPerGroup + first) * targetBytes, values);
      });
    });
  }

  void fillPixels(Pointer target, int64_t count) {
    int64_t padValue = problem_.padValue - (isShifted() ? signedBytesShift : 0);
    forEachVector(
        k_, count * problem_.groups * blocks_.channelsPerGroup, width(), [&](Int first, int lanes) {
          k_.store(target + first * byteSize(blocks_.kind),
                   k_.constant(memoryKind(blocks_.kind), lanes, static_cast<double>(padValue)));
        });
  }

  int width() const {
    return k_.target().interleaved(4) * k_.target().lanesOf(byteSize(blocks_.kind));
  }

  bool isShifted() const { return blocks_.kind == ElemKind::I8; }

  Emitter &k_;
  const ConvProblem &problem_;
  const Blocks &blocks_;
  const Block &block_;
  Pointer x_;
};

} // namespace

Block::Block(Emitter &k, const Group &group, int64_t tasksPerBlock)
    : conv(*group.anchor->as<PackedConv>()),
      tasks(conv.problem.images * conv.blocks.blocksPerImage * tasksPerBlock),
      number(k.task() / tasksPerBlock), taskInBlock(k.task() % tasksPerBlock), input(k.scratch()),
      weights(anchorOperand(k, group, 1)) {
  const ConvProblem &problem = conv.problem;
  const Blocks &blocks = conv.blocks;
  Int inImage = number % blocks.blocksPerImage;
  image = problem.images == 1 ? 0 : number / blocks.blocksPerImage;
  isLast = k.equal(inImage, blocks.blocksPerImage - 1);
  firstRow = inImage * blocks.rowsPerBlock;
  rows = k.select(isLast, blocks.rowsInLastBlock, blocks.rowsPerBlock);
  firstPixel = (image * problem.output[0] + firstRow) * problem.pixelsPerRow();
  wasPrepared = k.within(k.previousTask() - number * tasksPerBlock, tasksPerBlock);

  Pointer x = anchorOperand(k, group, 0);
  if (blocks.isStaged)
    k.unless(wasPrepared, [&] { Stager(k, problem, blocks, *this, x).emit(); });
  else
    input = x + (image * problem.input[0] + firstRow * blocks.strides[0]) * blocks.byteStrides[0];
}

Int Block::offsetOf(Int pixel) const {
  Int offset = 0;
  for (size_t axis = 0; Int coordinate : unflatten(pixel, conv.problem.output))
    offset = offset + coordinate * conv.blocks.pixelStrides[axis++];
  return offset;
}

} // namespace ingot::cpu
