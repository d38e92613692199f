#include "CPU/Conv/Epilogue.h"
#include "CPU/Conv/Methods.h"
#include "CPU/Conv/Panels.h"
#include "CPU/Conv/WinogradWeights.h"
#include "CPU/Expressions.h"
#include "Support/Arithmetic.h"

#include <bit>

namespace ingot::cpu {
namespace {

/// Divides by a number that is known to divide, although `multiple` may have wrapped around.
Vec divideExactly(Vec multiple, uint32_t divisor) {
  int twos = std::countr_zero(divisor);
  uint32_t odd = divisor >> twos;
  uint32_t inverse = 1;
  while (odd * inverse != 1) // Newton's method doubles the right bits each time.
    inverse *= 2 - odd * inverse;
  return multiple * multiple.emitter->constantLike(multiple, static_cast<int32_t>(inverse)) >> twos;
}

class WinogradGenerator {
public:
  WinogradGenerator(Emitter &k, const Group &group, const WinogradPlan &plan)
      : k_(k), plan_(plan), problem_(plan.patches), tiling_(plan.tiling), products_(k, group, plan),
        loop_(products_.loop()), block_(loop_.block()), epilogue_(k, group),
        x_(anchorOperand(k, group, 0)), padding_(anchorOperand(k, group, 2)),
        result_(group.anchor->result().shape()), side_(problem_.window.strides),
        elementBytes_(byteSize(tiling_.format.kind)),
        outputBytes_(plan.panelsPerTask * tiling_.rowBytes()) {}

  Launch generate() {
    epilogue_.startSums(loop_);
    Int patches = products_.patchesInBlock();
    auto transformBlock = [&](Int firstInput, int64_t inputs) {
      k_.loop(patches, [&](Int patch) { transformWindow(patch, firstInput, inputs); });
    };
    if (problem_.groups == 1)
      k_.unless(block_.wasPrepared, [&] { transformBlock(0, problem_.inputsPerGroup); });
    else
      loop_.forEachWidth([&](int64_t channels) {
        transformBlock(block_.taskInBlock * plan_.inputsPerTask(),
                       channels / problem_.outputsPerGroup * problem_.inputsPerGroup);
      });
    products_.multiply();
    Pointer outputs = k_.stackBuffer(product(side_) * outputBytes_);
    k_.loop(patches, [&](Int patch) {
      Corner corner = cornerOf(patch);
      transformSums(patch, corner, outputs);
      finishPatch(corner, outputs);
    });
    return products_.launch();
  }

private:
  void transform(AxisTransform along, FunctionRef<Vec(int, int)> load,
                 FunctionRef<void(int64_t, Vec)> store) const {
    transformPlane(plan_.vertical, plan_.horizontal, along,
                   {plan_.vertical.points(), plan_.horizontal.points()}, load, store);
  }

  /// A patch's image, and its row and column among that image's patches.
  std::vector<Int> locate(Int patch) const {
    return unflatten(block_.firstRow * problem_.output[1] + patch,
                     std::array{result_[0], problem_.output[0] / result_[0], problem_.output[1]});
  }

  /// The positions along one axis of a patch's window.
  std::vector<Int> windowAlong(size_t axis, Int patch) const {
    std::vector<Int> positions;
    for (int64_t point = 0; point < problem_.size[axis]; ++point)
      positions.push_back(patch * problem_.window.strides[axis] +
                          (point - problem_.window.padsBefore[axis]));
    return positions;
  }

  void transformWindow(Int patch, Int firstInput, int64_t inputs) const {
    std::vector<Int> at = locate(patch);
    int64_t sourceBytes = byteSize(problem_.kind);
    int64_t pixelBytes = problem_.inputChannels() * sourceBytes;
    std::vector<Int> columns = windowAlong(1, at[2]);
    std::vector<std::vector<Pointer>> pixels;
    for (Int y : windowAlong(0, at[1])) {
      Int line = (at[0] * problem_.input[0] + y) * problem_.input[1];
      Pointer start = x_ + firstInput * sourceBytes + (line + columns[0]) * pixelBytes;
      Condition isInRows = k_.within(y, problem_.input[0]);
      std::vector<Pointer> &row = pixels.emplace_back();
      for (Int x : columns) {
        Condition isInside = k_.both(isInRows, k_.within(x, problem_.input[1]));
        row.push_back(k_.select(isInside, start + std::ssize(row) * pixelBytes, padding_));
      }
    }
    auto width = static_cast<int>(k_.target().vectorBytes / elementBytes_);
    forEachVector(k_, inputs, width, [&](Int first, int lanes) {
      transform(
          &WinogradAxis::transformInput,
          [&](int y, int x) {
            return k_.cast(k_.load(pixels[y][x] + first * sourceBytes, problem_.kind, lanes),
                           tiling_.format.kind);
          },
          [&](int64_t point, Vec value) {
            k_.store(products_.input(point, patch, first * elementBytes_), value);
          });
    });
  }

  /// The top left of a patch, in the result.
  struct Corner {
    Int y, x, pixel;
  };

  Corner cornerOf(Int patch) const {
    std::vector<Int> at = locate(patch);
    Int y = at[1] * side_[0];
    Int x = at[2] * side_[1];
    return {y, x, (at[0] * result_[1] + y) * result_[2] + x};
  }

  void transformSums(Int patch, const Corner &corner, Pointer outputs) const {
    k_.loop(0, loop_.panelsInTask() * tiling_.rowBytes(), k_.target().vectorBytes, [&](Int offset) {
      Int channel = loop_.firstChannel() + offset / byteSize(tiling_.sumKind);
      for (int64_t y = 0; y < side_[0]; ++y)
        epilogue_.prefetch(corner.pixel + y * result_[2], side_[1], channel, tiling_.lanes);
      transform(
          &WinogradAxis::transformSums,
          [&](int y, int x) {
            int64_t point = y * problem_.size[1] + x;
            return k_.load(products_.sums(point, patch, offset), tiling_.sumKind, tiling_.lanes);
          },
          [&](int64_t output, Vec sum) {
            k_.store(outputs + offset + output * outputBytes_,
                     problem_.isInteger() ? divideExactly(sum, plan_.scale()) : sum);
          });
    });
  }

  void finishPatch(const Corner &corner, Pointer outputs) const {
    k_.loop(k_.min(side_[0], result_[1] - corner.y), [&](Int y) {
      k_.loop(k_.min(side_[1], result_[2] - corner.x), [&](Int x) {
        Int pixel = corner.pixel + y * result_[2] + x;
        loop_.forEachWidth([&](int64_t channels) {
          Pointer sums = outputs + (y * side_[1] + x) * outputBytes_;
          epilogue_.emit(sums, pixel, loop_.firstChannel(), channels);
        });
      });
    });
  }

  Emitter &k_;
  const WinogradPlan &plan_;
  const ConvProblem &problem_;
  const Tiling &tiling_;
  PointProducts products_;
  const PanelLoop &loop_;
  const Block &block_;
  Epilogue epilogue_;
  /// `padding_` is one pixel of it.
  Pointer x_, padding_;
  /// The extents of the result, and of a patch.
  Shape result_, side_;
  int64_t elementBytes_;
  /// Of the sums of one pixel of the result.
  int64_t outputBytes_;
};

Value transformedWeights(const Layer &layer, const WinogradPlan &plan) {
  if (layer.hasConstantWeights())
    return layer.packLater(plan.weightsType(), [=](const Tensor &canonical, Tensor &packed) {
      plan.pack(canonical, packed);
    });
  Value panels = packPanels(layer.b, layer.canonicalWeights(), plan.tiling.sectionChannels,
                            plan.tiling.width(), 1);
  return layer.b.graph().apply(WinogradWeights(plan), {panels});
}

double cyclesOf(const Layer &layer, const WinogradPlan &plan) {
  if (layer.problem.isInteger())
    return plan.cycles(2.5, 2.2);
  constexpr double writtenPerCycle = 4;
  auto transformed =
      static_cast<double>(layer.hasConstantWeights() ? 0 : plan.weightsType().bytes());
  return plan.cycles(3.6, 3.5) + transformed / writtenPerCycle;
}

Value lowerWinograd(Layer layer, const WinogradPlan &plan) {
  Value weights = transformedWeights(layer, plan);
  layer.problem = plan.patches;
  layer.keepsSums = true;
  return layer.run(
      plan.blocks(),
      [=](Emitter &k, const Group &group) { return WinogradGenerator(k, group, plan).generate(); },
      {weights, layer.padding(1)});
}

/// Each thread keeps at least one row of transformed patches.
bool hasShortRows(const WinogradPlan &plan) {
  constexpr int64_t mostNumbers = 4 << 20;
  return plan.patches.pixelsPerRow() * plan.points() *
             (plan.inputsPerTask() + plan.channelsPerTask()) <=
         mostNumbers;
}

} // namespace

void proposeWinograd(const Layer &layer, Candidates &candidates) {
  const ConvProblem &problem = layer.problem;
  // Transformed weights of 16-bit floats would have to be rounded again, and NEON's dot products
  // take only bytes.
  bool suitsKind = problem.isInteger()
                       ? !uses(layer.target, Path::NeonDot) && layer.hasConstantWeights()
                       : problem.kind == ElemKind::F32;
  if (!suitsKind || problem.window.strides != Shape{1, 1} ||
      problem.window.dilations != Shape{1, 1} || problem.taps() == 1)
    return;
  for (int height : patchSides(problem, 0))
    for (int width : patchSides(problem, 1)) {
      WinogradPlan plan(problem, layer.target, height, width);
      if (plan.isFeasible() && hasShortRows(plan) &&
          (!problem.isInteger() || plan.isExactFor(layer.constantWeights())))
        candidates.push_back({fmt::format("winograd {}x{}", height, width), cyclesOf(layer, plan),
                              [=](const Layer &chosen) { return lowerWinograd(chosen, plan); }});
    }
}

} // namespace ingot::cpu
