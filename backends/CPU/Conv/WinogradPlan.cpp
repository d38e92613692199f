#include "CPU/Conv/WinogradPlan.h"

#include "Support/Arithmetic.h"
#include "Support/ThreadPool.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace ingot::cpu {
namespace {

/// The same input under windows that move by a patch. The rows of all images form one image, so
/// that a block can hold several small ones.
ConvProblem inPatches(ConvProblem problem, const Shape &patch) {
  for (size_t axis = 0; axis < 2; ++axis) {
    int64_t patches = ceilDiv(problem.output[axis], patch[axis]);
    problem.window.padsAfter[axis] += patches * patch[axis] - problem.output[axis];
    problem.window.strides[axis] = patch[axis];
    problem.size[axis] += patch[axis] - 1;
    problem.output[axis] = patches;
  }
  problem.output[0] *= std::exchange(problem.images, 1);
  return problem;
}

// Transformed integers need 16 bits, so no word has more than two channels.
PointPlan planFor(const ConvProblem &patches, const Target &target) {
  constexpr int64_t taskChannels = 64;
  ElemKind weightsKind = patches.isInteger() ? ElemKind::I16 : ElemKind::F32;
  return {patches,
          Tiling(patches, target, weightsKind,
                 {.channelsPerWord = std::min(2, target.channelsPerWord)}),
          taskChannels};
}

/// For `taps` rows of `length` numbers, gives one row for each point.
void transformRows(const WinogradAxis &axis, const float *rows, int64_t length, float *result) {
  std::fill_n(result, axis.points() * length, 0);
  for (int point = 0; point < axis.points(); ++point)
    for (int tap = 0; tap < axis.taps(); ++tap) {
      auto factor = static_cast<float>(axis.weightFactor(point, tap));
      for (int64_t index = 0; factor != 0 && index < length; ++index)
        result[point * length + index] += factor * rows[tap * length + index];
    }
}

/// Integers pass through f32, which holds them exactly.
template <typename From, typename To>
void packPanel(const WinogradPlan &plan, const Tensor &weights, int64_t panel, Tensor &packed) {
  const Tiling &tiling = plan.tiling;
  int64_t taps = weights.shape()[2];
  int64_t inputs = weights.shape()[3];
  int64_t word = tiling.format.channelMultiple;
  int64_t width = tiling.width();
  int64_t length = tiling.wordsPerGroup * word * width;

  std::vector<float> byTap(taps * length);
  const From *source = weights.elements<From>().data() + panel * width * taps * inputs;
  for (int64_t lane = 0; lane < std::min(width, weights.shape()[1] - panel * width); ++lane)
    for (int64_t tap = 0; tap < taps; ++tap)
      for (int64_t input = 0; input < inputs; ++input) {
        int64_t inWord = input & (word - 1);
        byTap[tap * length + (input - inWord) * width + lane * word + inWord] = *source++;
      }

  int64_t rowLength = plan.horizontal.taps() * length;
  std::vector<float> halfway(plan.vertical.points() * rowLength);
  transformRows(plan.vertical, byTap.data(), rowLength, halfway.data());

  std::vector<float> line(plan.horizontal.points() * length);
  for (int y = 0; y < plan.vertical.points(); ++y) {
    transformRows(plan.horizontal, &halfway[y * rowLength], length, line.data());
    for (int x = 0; x < plan.horizontal.points(); ++x)
      std::copy_n(
          &line[x * length], length,
          &packed.elements<To>()[plan.weightsOffset(panel, y * plan.horizontal.points() + x)]);
  }
}

} // namespace

// More than 6 points lose too many digits when both axes have them, and integers would not fit.
std::vector<int> patchSides(const ConvProblem &problem, size_t axis) {
  int64_t taps = problem.size[axis];
  if (taps == 1)
    return {1};
  if (taps == 3)
    return {2, 4};
  bool hasRoom = taps == 5 || (taps == 7 && problem.taps() == taps);
  return hasRoom && !problem.isInteger() ? std::vector{2} : std::vector<int>();
}

WinogradPlan::WinogradPlan(const ConvProblem &problem, const Target &target, int patchHeight,
                           int patchWidth)
    : PointPlan(planFor(inPatches(problem, {patchHeight, patchWidth}), target)),
      vertical(patchHeight, static_cast<int>(problem.size[0]), problem.isInteger()),
      horizontal(patchWidth, static_cast<int>(problem.size[1]), problem.isInteger()) {}

bool WinogradPlan::isFeasible() const {
  return patches.groups == 1 || (tiling.sectionChannels % tiling.width() == 0 &&
                                 patches.inputsPerGroup % tiling.format.channelMultiple == 0);
}

// Sums wrap around, and the odd part of the scale is undone by its inverse. Its factors of two push
// as many bits out at the top.
bool WinogradPlan::isExactFor(const Tensor &weights) const {
  int64_t limit = (INT32_MAX >> std::countr_zero(static_cast<unsigned>(scale()))) / 255;
  int64_t depth = weights.size() / weights.shape()[1];
  for (int64_t first = 0; first < weights.size(); first += depth) {
    int sum = 0;
    int magnitude = 0;
    for (int8_t weight : weights.elements<int8_t>().subspan(first, depth)) {
      sum += weight;
      magnitude += std::abs(weight);
    }
    if ((magnitude + std::abs(sum)) / 2 > limit) // The larger of the two signs' totals.
      return false;
  }
  return true;
}

void WinogradPlan::pack(const Tensor &weights, Tensor &packed) const {
  parallelFor(tiling.panels, [&](int64_t panel) {
    (patches.isInteger() ? packPanel<int8_t, int16_t> : packPanel<float, float>)(*this, weights,
                                                                                 panel, packed);
  });
}

} // namespace ingot::cpu
