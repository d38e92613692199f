#include "CPU/WeightsGradient/WholeImages.h"

#include "CPU/Conv/LibraryCall.h"
#include "CPU/Conversions.h"
#include "CPU/Expressions.h"
#include "CPU/WeightsGradient/BlockLoop.h"

namespace ingot::cpu {
namespace {

constexpr int64_t floatBytes = sizeof(float);

int64_t pixelsPerPosition(const ConvProblem &problem, const Shape &image) {
  return problem.isPointwise() ? 1 : product(image);
}

Launch generate(Emitter &k, const Group &group, const TaskGrid &grid, int64_t scratchBytes) {
  const ConvProblem &problem = group.anchor->as<PackedConv>()->problem;
  BlockLoop loop(k, group, grid, problem, gradientInPixels(problem));
  int64_t tapBytes = problem.inputsPerGroup * floatBytes;
  Pointer sums = loop.allocate(grid.outputs.size * problem.taps() * tapBytes);
  Pointer scratch = loop.allocate(scratchBytes);

  loop.forEachBlock([&](const BlockLoop::Block &block) {
    auto prepare = [&](const Windows &operand, const Shape &image, Int channel, int64_t channels) {
      int64_t pixels = pixelsPerPosition(problem, image);
      int64_t elementBytes = byteSize(problem.kind);
      Pointer source =
          operand.data() + block.first * (pixels * operand.pixelBytes()) + channel * elementBytes;
      if (operand.pixelBytes() == channels * floatBytes && problem.kind == ElemKind::F32)
        return source;
      Pointer staged = loop.allocate(grid.positionsPerBlock * pixels * channels * floatBytes);
      k.loop(block.count * pixels, [&](Int pixel) {
        Pointer from = source + pixel * operand.pixelBytes();
        Pointer to = staged + pixel * (channels * floatBytes);
        forEachVector(k, channels, k.target().lanesOf(floatBytes), [&](Int first, int lanes) {
          Vec values = loadElements(from + first * elementBytes, problem.kind, lanes);
          k.store(to + first * floatBytes, values);
        });
      });
      return staged;
    };
    Pointer x = prepare(loop.x(), problem.input, 0, problem.inputChannels());
    Pointer gradient =
        prepare(loop.gradient(), problem.output, loop.task().outputs.first, grid.outputs.size);
    callRoutine(k, group, {x, gradient, sums, scratch}, block.count, k.select(block.isFirst, 0, 1));
  });
  loop.finish(tapBytes, [&](Int output) { return sums + output * (problem.taps() * tapBytes); });
  return loop.launch();
}

} // namespace

WholeImages::WholeImages(const ConvProblem &problem) {
  constexpr int64_t taskOutputs = 128;
  constexpr int64_t usualBlockBytes = 2 << 20;
  int64_t outputs = problem.outputChannels();
  bool splits = problem.groups == 1 && outputs % taskOutputs == 0;
  grid = {problem.images * (problem.isPointwise() ? problem.pixelsPerImage() : 1),
          1,
          {outputs, splits ? taskOutputs : outputs},
          {problem.inputsPerGroup, problem.inputsPerGroup}};
  int64_t floats = pixelsPerPosition(problem, problem.input) * problem.inputChannels() +
                   pixelsPerPosition(problem, problem.output) * grid.outputs.size;
  grid.cutPositions(problem, ceilDiv(usualBlockBytes, floats * floatBytes), 1);
}

Value WholeImages::lower(const Layer &layer, std::shared_ptr<const LibraryRoutine> routine,
                         int64_t scratchBytes) const {
  return appendGradient(
      layer, grid,
      [grid = grid, routine = std::move(routine), scratchBytes](Emitter &k, const Group &group) {
        Launch launch = generate(k, group, grid, scratchBytes);
        launch.routine = routine;
        return launch;
      });
}

} // namespace ingot::cpu
