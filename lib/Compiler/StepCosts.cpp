#include "Compiler/StepCosts.h"

#include <algorithm>

namespace ingot {
namespace {

bool canRun(const Backend &backend, const Group &group) {
  return std::ranges::all_of(
      group.members, [&](const Group::Member &member) { return backend.canRun(*member.node); });
}

} // namespace

std::vector<StepCost> readCosts(const ProgramSlicer &slicer, const Backend &backend) {
  std::vector<StepCost> costs;
  for (const auto &[group, seconds] : slicer.steps()) {
    StepCost cost{canRun(backend, group), seconds};
    for (Value operand : group.operands)
      if (Value storage = storageOf(operand); constantOf(storage))
        cost.constants.emplace_back(storage.node().id, storage.type().bytes());
    costs.push_back(std::move(cost));
  }
  return costs;
}

std::vector<StepCost> tryCosts(const ProgramSlicer &slicer, const Backend &backend,
                               const Lowering &lower) {
  std::vector<StepCost> costs = readCosts(slicer, backend);
  for (size_t step = 0; step < costs.size(); ++step) {
    if (!costs[step].canRun)
      continue;
    Program program = lower(slicer.functionOf({&step, 1}, "step"));
    for (const Program::Call &call : program.calls)
      costs[step].seconds += call.seconds;
    // Constants that packing has changed are the step's own.
    int64_t growth = constantBytesOf(program);
    for (auto [constant, bytes] : costs[step].constants)
      growth -= bytes;
    if (growth != 0)
      costs[step].constants = {{slicer.steps()[step].group.root().id, constantBytesOf(program)}};
  }
  return costs;
}

int64_t constantBytesOf(const Program &program) {
  int64_t bytes = 0;
  for (const auto &[value, location] : program.buffers)
    bytes += location.area == Location::Area::Constant ? value.type().bytes() : 0;
  return bytes;
}

} // namespace ingot
