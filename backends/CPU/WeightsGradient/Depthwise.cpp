// Vectors run along the inputs of several groups, and each lane meets an output of its own group.
// So the kernel's result is [outputs of a group][taps][all inputs], and a transpose follows.
#include "CPU/Conv/Panels.h"
#include "CPU/Conversions.h"
#include "CPU/Expressions.h"
#include "CPU/Functions.h"
#include "CPU/WeightsGradient/BlockLoop.h"
#include "CPU/WeightsGradient/Methods.h"

namespace ingot::cpu {
namespace {

constexpr int64_t offsetBytes = sizeof(int64_t);
constexpr int64_t mostTaskInputs = 256;
constexpr int64_t mostBlockPixels = 32;

struct DepthwisePlan {
  DepthwisePlan(const ConvProblem &problem, const Target &target)
      : problem(problem), lanes(target.lanesOf(byteSize(problem.sumKind()))),
        tileOutputs(largestDivisor(problem.outputsPerGroup, target.vectorRegisters / 8)),
        // Beside its sums, an output takes a register for itself and one for its shuffle.
        tileTaps(largestDivisor(problem.taps(), (target.vectorRegisters - 2) / tileOutputs - 2)),
        grid{problem.images * problem.pixelsPerImage(), 1,
             Cut{problem.outputsPerGroup, problem.outputsPerGroup},
             Cut::evenly(problem.inputChannels(), mostTaskInputs, lanes)} {
    grid.cutPositions(problem, mostBlockPixels, 1);
  }

  int64_t tiles() const {
    return ceilDiv(grid.inputs.size, lanes) * (problem.outputsPerGroup / tileOutputs) *
           (problem.taps() / tileTaps);
  }

  double cycles() const {
    auto outputs = static_cast<double>(tileOutputs);
    double perTile = std::max(4.0, static_cast<double>(tileTaps) * (0.8 + 0.5 * outputs) + outputs);
    double perPosition =
        static_cast<double>(tiles()) * perTile + 3 * static_cast<double>(problem.taps());
    return grid.cycles(problem, perPosition * static_cast<double>(grid.positionsPerBlock), 0);
  }

  ConvProblem problem;
  int lanes;
  int64_t tileOutputs, tileTaps;
  TaskGrid grid;
};

class DepthwiseGenerator {
public:
  DepthwiseGenerator(Emitter &k, const Group &group, const DepthwisePlan &plan)
      : k_(k), plan_(plan), problem_(plan.problem), sumBytes_(byteSize(problem_.sumKind())),
        tapBytes_(plan.grid.inputs.size * sumBytes_),
        loop_(k, group, plan.grid, problem_, gradientInPixels(problem_)),
        offsets_(loop_.allocate(plan.grid.positionsPerBlock * problem_.taps() * offsetBytes)),
        sums_(loop_.allocate(problem_.outputsPerGroup * problem_.taps() * tapBytes_)) {}

  Launch generate() {
    const TaskChannels &inputs = loop_.task().inputs;
    loop_.forEachBlock([&](const BlockLoop::Block &block) {
      listTaps(block);
      inputs.withCount(k_, [&](int64_t count) {
        forEachVector(k_, count, plan_.lanes, [&](Int input, int lanes) {
          k_.loop(0, problem_.outputsPerGroup, plan_.tileOutputs, [&](Int output) {
            k_.loop(0, problem_.taps(), plan_.tileTaps,
                    [&](Int tap) { emitTile(block, input, lanes, output, tap); });
          });
        });
      });
    });
    loop_.finish(tapBytes_, [&](Int output) { return sumsAt(output, 0); });
    return loop_.launch();
  }

private:
  Pointer sumsAt(Int output, Int tap) const {
    return sums_ + (output * problem_.taps() + tap) * tapBytes_;
  }

  Pointer offsetAt(Int position, Int tap) const {
    return offsets_ + (position * problem_.taps() + tap) * offsetBytes;
  }

  void listTaps(const BlockLoop::Block &block) const {
    const Windows &x = loop_.x();
    k_.loop(block.count, [&](Int index) {
      Windows::Place place = x.at(block.first + index, 0);
      Int first = x.offsetOf(block.first + index, 0);
      x.forEachTap([&](const std::vector<Int> &tap, Int number) {
        k_.store(
            offsetAt(index, number),
            k_.asVector(k_.select(x.isInside(place, tap), first + x.offsetOf(tap), inPadding)));
      });
    });
  }

  /// For each of the tile's outputs, its gradient in the lanes of each group.
  std::vector<Vec> loadGradients(Pointer first, int lanes) const {
    auto inputs = static_cast<int>(problem_.inputsPerGroup);
    auto outputs = static_cast<int>(problem_.outputsPerGroup);
    Vec all = loadElements(first, problem_.kind,
                           (lanes / inputs - 1) * outputs + static_cast<int>(plan_.tileOutputs));
    std::vector<Vec> gradients;
    for (int output = 0; output < plan_.tileOutputs; ++output) {
      std::vector<int> sources(lanes);
      for (int lane = 0; lane < lanes; ++lane)
        sources[lane] = lane / inputs * outputs + output;
      gradients.push_back(k_.shuffle(all, sources));
    }
    return gradients;
  }

  void emitTile(const BlockLoop::Block &block, Int input, int lanes, Int firstOutput,
                Int firstTap) const {
    std::vector<Variable> sums;
    for (int index = 0; index < plan_.tileTaps * plan_.tileOutputs; ++index)
      sums.emplace_back(k_.constant(problem_.sumKind(), lanes, 0));
    Int channel = loop_.task().inputs.first + input;
    Pointer x = loop_.x().data() + channel * byteSize(problem_.kind);
    Int output = channel / problem_.inputsPerGroup * problem_.outputsPerGroup + firstOutput;
    k_.loop(block.count, [&](Int index) {
      Pointer gradient = loop_.gradient().at(block.first + index, output).first;
      // The next block's turn at these channels.
      int64_t positions = plan_.grid.positionsPerBlock;
      k_.prefetch(gradient + positions * loop_.gradient().pixelBytes());
      std::vector<Vec> gradients = loadGradients(gradient, lanes);
      for (int tap = 0; tap < plan_.tileTaps; ++tap) {
        Int offset =
            k_.asInt(k_.load(offsetAt(index, firstTap) + tap * offsetBytes, ElemKind::I64, 1));
        Pointer source = k_.select(k_.less(offset, 0), loop_.x().zeros(), x + offset);
        if (tap == plan_.tileTaps - 1)
          k_.prefetch(source + positions * problem_.window.strides.back() * loop_.x().pixelBytes());
        Vec values = loadElements(source, problem_.kind, lanes);
        for (int row = 0; row < plan_.tileOutputs; ++row) {
          const Variable &sum = sums[tap * plan_.tileOutputs + row];
          sum.set(multiplyAdd(values, gradients[row], sum.get()));
        }
      }
    });
    Pointer corner = sumsAt(firstOutput, firstTap) + input * sumBytes_;
    for (int index = 0; const Variable &sum : sums) {
      Pointer address =
          corner +
          (index % plan_.tileOutputs * problem_.taps() + index / plan_.tileOutputs) * tapBytes_;
      Vec ofBlock = sum.get();
      Vec total = ofBlock + k_.load(address, problem_.sumKind(), lanes);
      k_.store(address, k_.select(k_.mask(block.isFirst, lanes), ofBlock, total));
      ++index;
    }
  }

  Emitter &k_;
  const DepthwisePlan &plan_;
  const ConvProblem &problem_;
  int64_t sumBytes_, tapBytes_;
  BlockLoop loop_;
  /// For each position of the block and each tap, where its pixel lies in x.
  Pointer offsets_;
  Pointer sums_;
};

Value lowerDepthwise(const Layer &layer, const DepthwisePlan &plan) {
  const ConvProblem &problem = layer.problem;
  Builder &b = layer.b;
  Value sums = appendGradient(
      layer, plan.grid,
      [=](Emitter &k, const Group &group) { return DepthwiseGenerator(k, group, plan).generate(); },
      Shape{problem.outputsPerGroup, problem.taps(), problem.inputChannels()});
  Shape byGroup = {problem.outputsPerGroup, problem.taps(), problem.groups, problem.inputsPerGroup};
  return b.reshape(b.transpose(b.reshape(sums, byGroup), {2, 0, 1, 3}),
                   layer.node.result().shape());
}

} // namespace

void proposeDepthwiseGradient(const Layer &layer, Candidates &candidates) {
  constexpr int64_t mostOutputs = 16;
  const ConvProblem &problem = layer.problem;
  int lanes = layer.target.lanesOf(byteSize(problem.sumKind()));
  if (problem.groups == 1 || lanes % problem.inputsPerGroup != 0 ||
      problem.outputsPerGroup > mostOutputs)
    return;
  DepthwisePlan plan(problem, layer.target);
  candidates.push_back({"depthwise", plan.cycles(),
                        [=](const Layer &chosen) { return lowerDepthwise(chosen, plan); }});
}

} // namespace ingot::cpu
