#pragma once

#include "CPU/Conv/WinogradPlan.h"
#include "CPU/OwnKernel.h"

namespace ingot::cpu {

/// `WinogradPlan::pack` as a kernel, for f32 weights that change from run to run. It takes them in
/// the panels of the direct method.
struct WinogradWeights final : OwnKernel {
  WinogradPlan plan;

  explicit WinogradWeights(WinogradPlan plan) : plan(std::move(plan)) {}
  std::string_view kind() const override { return "WinogradWeights"; }
  size_t operandCount() const override { return 1; }
  Types infer(const Types &) const override { return {plan.weightsType()}; }
  Launch generate(Emitter &k, const Group &group) const override;
};

} // namespace ingot::cpu
