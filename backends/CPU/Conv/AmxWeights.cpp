#include "CPU/Conv/AmxWeights.h"

#include "CPU/Conv/Panels.h"
#include "Support/Arithmetic.h"
#include "Support/ThreadPool.h"
#include "Tensor/Half.h"

#include <algorithm>

namespace ingot::cpu {
namespace {

template <typename T>
bool areAllModerate(const Tensor &weights) {
  std::span elements(reinterpret_cast<const T *>(weights.data()), weights.size());
  // Rounding to bf16 could make infinity of a larger one.
  return std::ranges::all_of(
      elements, [](T weight) { return std::abs(static_cast<float>(weight)) < 0x1p127F; });
}

/// The terms are rounded to nearest, so the products that are left out have no common sign.
template <typename T>
void splitWeights(const AmxPlan &plan, const Tensor &canonical, Tensor &packed) {
  int64_t panelElements = plan.panelBytes() / 2;
  int64_t termElements = plan.weightBytesPerTerm() / 2;
  int64_t stepDepth = plan.stepBytes / 2;
  int64_t outputsPerGroup = plan.problem.outputsPerGroup;
  int64_t taps = product(plan.taps);
  const auto *weights = reinterpret_cast<const T *>(canonical.data());

  parallelFor(plan.panels(), [&](int64_t panel) {
    int64_t inGroup = panel % plan.panelsPerGroup * plan.panelWidth();
    int64_t firstOutput = panel / plan.panelsPerGroup * outputsPerGroup + inGroup;
    int64_t width = std::min(plan.panelWidth(), outputsPerGroup - inGroup);
    for (int64_t step = 0; step < plan.steps(); ++step) {
      int64_t tap = step / plan.stepsPerTap;
      int64_t firstInput = step % plan.stepsPerTap * stepDepth;
      int64_t inputs = std::min(stepDepth, plan.depth() - firstInput);
      auto *target = reinterpret_cast<BFloat16 *>(packed.data()) + panel * panelElements +
                     step * plan.terms * termElements;
      for (int64_t column = 0; column < width; ++column) {
        const T *source =
            weights + ((firstOutput + column) * taps + tap) * plan.depth() + firstInput;
        for (int64_t input = 0; input < inputs; ++input) {
          auto rest = static_cast<float>(source[input]);
          BFloat16 *slot = target + (input / 2 * plan.panelWidth() + column) * 2 + input % 2;
          for (int term = 0; term < plan.terms; ++term, slot += termElements) {
            *slot = BFloat16(rest);
            rest -= static_cast<float>(*slot);
          }
        }
      }
    }
  });
}

} // namespace

bool canSplitWeights(const Layer &layer) {
  if (!layer.hasConstantWeights())
    return false;
  const Tensor &weights = *constantOf(layer.weights);
  return weights.kind() == ElemKind::F32 ? areAllModerate<float>(weights)
                                         : areAllModerate<Float16>(weights);
}

Value packForAmx(const Layer &layer, const AmxPlan &plan) {
  Builder &b = layer.b;
  if (plan.terms > 1) {
    auto split =
        layer.weights.kind() == ElemKind::F32 ? splitWeights<float> : splitWeights<Float16>;
    return layer.packLater({ElemKind::BF16, {plan.panels(), plan.panelBytes() / 2}},
                           std::bind_front(split, plan));
  }
  Value weights = b.reshape(layer.canonicalWeights(), {plan.sets, plan.problem.outputChannels(),
                                                       product(plan.taps), plan.depth()});
  if (plan.paddedDepth() > plan.depth())
    weights = b.pad(weights, Shape(4), {0, 0, 0, plan.paddedDepth() - plan.depth()});
  return packPanels(b, weights, plan.problem.outputsPerGroup, plan.panelWidth(),
                    4 / byteSize(plan.termKind));
}

} // namespace ingot::cpu
