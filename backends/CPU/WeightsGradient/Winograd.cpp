// The gradient of Winograd's method. The windows of x are transformed as in the forward pass, and
// the forward pass's other two transforms are transposed.
#include "CPU/Conv/WinogradPlan.h"
#include "CPU/Conversions.h"
#include "CPU/Expressions.h"
#include "CPU/WeightsGradient/BlockLoop.h"
#include "CPU/WeightsGradient/Methods.h"
#include "CPU/WeightsGradient/ProductPlan.h"
#include "Support/Memory.h"

namespace ingot::cpu {
namespace {

struct Axes {
  WinogradAxis vertical, horizontal;
};

class WinogradGenerator {
public:
  WinogradGenerator(Emitter &k, const Group &group, const ProductPlan &plan, const Axes &axes)
      : k_(k), plan_(plan), axes_(axes), extents_(plan.extents()),
        lanes_(k.target().lanesOf(plan.wordBytes())),
        loop_(k, group, plan.grid, plan.x, plan.gradient),
        x_(allocate(extents_.positions, extents_.columns)),
        gradient_(allocate(extents_.positions, extents_.outputs)),
        sums_(allocate(extents_.outputs, extents_.columns)) {}

  Launch generate() {
    const GridTask &task = loop_.task();
    loop_.forEachBlock([&](const BlockLoop::Block &block) {
      Int patches = plan_.filledUp(block.count);
      k_.loop(patches, [&](Int patch) {
        transformPatch(loop_.x(), task.inputs, &WinogradAxis::transformInput, block.first, patch,
                       x_);
      });
      k_.loop(patches, [&](Int patch) {
        transformPatch(loop_.gradient(), task.outputs, &WinogradAxis::transposeSums, block.first,
                       patch, gradient_);
      });
      loop_.lookAhead(block);
      multiply(patches, block.isFirst);
    });
    int64_t tapBytes = extents_.columns * plan_.wordBytes();
    Pointer taps = loop_.allocate(axes_.vertical.taps() * axes_.horizontal.taps() * tapBytes);
    loop_.finish(tapBytes, [&](Int output) {
      transformSums(output, {taps, tapBytes});
      return taps;
    });
    return loop_.launch();
  }

private:
  /// A matrix for each point.
  struct Stack {
    Matrix first;
    int64_t pointBytes;

    Matrix at(Int point) const { return {first.first + point * pointBytes, first.pitch}; }
  };

  // An odd number of lines gives each point its own sets of the level-1 cache.
  Stack allocate(int64_t rows, int64_t words) {
    int64_t pitch = plan_.pitchFor(rows, words);
    int64_t pointBytes = (rows * pitch) | cacheLineBytes;
    return {{loop_.allocate(plan_.points * pointBytes), pitch}, pointBytes};
  }

  void transformPatch(const Windows &windows, const TaskChannels &channels, AxisTransform along,
                      Int firstPatch, Int patch, const Stack &stack) const {
    const ConvProblem &geometry = windows.geometry();
    auto height = static_cast<int>(geometry.size[0]);
    auto width = static_cast<int>(geometry.size[1]);
    Windows::Place place = windows.at(firstPatch + patch, channels.first);
    std::vector<Pointer> sources;
    for (int index = 0; index < height * width; ++index)
      sources.push_back(windows.source(place, std::vector<Int>{index / width, index % width}));
    channels.withCount(k_, [&](int64_t count) {
      forEachVector(k_, count, lanes_, [&](Int first, int lanes) {
        Pointer target = stack.first.row(patch) + first * plan_.wordBytes();
        transformPlane(
            axes_.vertical, axes_.horizontal, along, {height, width},
            [&](int y, int x) {
              return loadElements(sources[y * width + x] + first * byteSize(geometry.kind),
                                  geometry.kind, lanes);
            },
            [&](int64_t point, Vec value) { k_.store(target + point * stack.pointBytes, value); });
      });
    });
  }

  void multiply(Int patches, Condition isFirst) {
    Pointer scratch = loop_.allocate(plan_.multiplier->scratchBytes(extents_));
    k_.loop(plan_.points, [&](Int point) {
      plan_.multiplier->emit(k_, extents_,
                             {x_.at(point), gradient_.at(point), sums_.at(point), patches, isFirst,
                              scratch, [&](Int round, int64_t rounds) {
                                loop_.prefetch(point * rounds + round, plan_.points * rounds);
                              }});
    });
  }

  void transformSums(Int output, const Matrix &taps) const {
    int width = axes_.horizontal.points();
    k_.loop(0, taps.pitch, lanes_ * plan_.wordBytes(), [&](Int offset) {
      Pointer sums = sums_.first.row(output) + offset;
      transformPlane(
          axes_.vertical, axes_.horizontal, &WinogradAxis::transposeWeights,
          {axes_.vertical.points(), width},
          [&](int y, int x) {
            return k_.load(sums + (y * width + x) * sums_.pointBytes, plan_.x.sumKind(), lanes_);
          },
          [&](int64_t tap, Vec sum) { k_.store(taps.row(tap) + offset, sum); });
    });
  }

  Emitter &k_;
  const ProductPlan &plan_;
  const Axes &axes_;
  Multiplier::Extents extents_;
  int lanes_;
  BlockLoop loop_;
  Stack x_, gradient_, sums_;
};

Candidate candidateFor(const Layer &layer, int height, int width) {
  constexpr double cyclesPerTransformedVector = 2.8;
  constexpr int64_t mostPatches = 32;
  const ConvProblem &problem = layer.problem;
  const Target &target = layer.target;
  Axes axes{{height, static_cast<int>(problem.size[0]), false},
            {width, static_cast<int>(problem.size[1]), false}};
  ConvProblem gradient = gradientInPatches(problem, {height, width});
  ConvProblem x = problem;
  x.output = gradient.output;
  x.size = {axes.vertical.points(), axes.horizontal.points()};
  x.window.strides = gradient.size;
  for (size_t axis = 0; axis < 2; ++axis)
    x.window.padsAfter[axis] += gradient.window.padsAfter[axis];

  int lanes = target.lanesOf(byteSize(problem.sumKind()));
  auto vectors = static_cast<int>(
      std::min<int64_t>(target.vectorRegisters / 8, ceilDiv(problem.inputsPerGroup, lanes)));
  ProductPlan plan{.x = x,
                   .gradient = gradient,
                   .multiplier =
                       std::make_shared<VectorMultiplier>(target, problem.sumKind(), vectors),
                   .points = x.taps()};
  plan.chooseGrid(problem, target, mostPatches, [&](const ProductPlan &trial) {
    // Finding the pixels of a patch takes as long as two vectors do.
    int64_t transformed =
        ceilDiv(trial.grid.inputs.size, lanes) + ceilDiv(trial.grid.outputs.size, lanes) + 2;
    return static_cast<double>(trial.points * transformed) * cyclesPerTransformedVector;
  });
  return {fmt::format("winograd {}x{}", height, width), plan.cycles, [=](const Layer &chosen) {
            return appendGradient(chosen, plan.grid, [=](Emitter &k, const Group &group) {
              return WinogradGenerator(k, group, plan, axes).generate();
            });
          }};
}

} // namespace

void proposeWinogradGradient(const Layer &layer, Candidates &candidates) {
  const ConvProblem &problem = layer.problem;
  if (problem.window.strides != Shape{1, 1} || problem.window.dilations != Shape{1, 1} ||
      problem.taps() == 1)
    return;
  for (int height : patchSides(problem, 0))
    for (int width : patchSides(problem, 1))
      candidates.push_back(candidateFor(layer, height, width));
}

} // namespace ingot::cpu
