#include "CPU/Conv/WinogradWeights.h"

#include "Support/Arithmetic.h"

namespace ingot::cpu {

Launch WinogradWeights::generate(Emitter &k, const Group & /*group*/) const {
  constexpr int64_t vectorsPerTask = 256;
  const Tiling &tiling = plan.tiling;
  int64_t sliceBytes = tiling.bytesPerTap();
  int64_t vectorBytes = tiling.lanes * byteSize(ElemKind::F32);
  int64_t taskBytes = vectorsPerTask * vectorBytes;
  int64_t tasksPerPanel = ceilDiv(sliceBytes, taskBytes);

  Int panel = k.task() / tasksPerPanel;
  Int inTask = panel % plan.panelsPerTask;
  Int pointBytes = k.min(plan.panelsPerTask, tiling.panels - (panel - inTask)) * sliceBytes;
  int taps = plan.vertical.taps() * plan.horizontal.taps();
  Pointer from = k.argument(0) + panel * (taps * sliceBytes);
  Pointer to = k.argument(1) + ((panel - inTask) * plan.points() + inTask) * sliceBytes;
  Int first = k.task() % tasksPerPanel * taskBytes;
  k.loop(first, k.min(first + taskBytes, sliceBytes), vectorBytes, [&](Int offset) {
    transformPlane(
        plan.vertical, plan.horizontal, &WinogradAxis::transformWeights,
        {plan.vertical.taps(), plan.horizontal.taps()},
        [&](int y, int x) {
          int tap = y * plan.horizontal.taps() + x;
          return k.load(from + offset + tap * sliceBytes, ElemKind::F32, tiling.lanes);
        },
        [&](int64_t point, Vec value) { k.store(to + offset + point * pointBytes, value); });
  });
  return {.tasks = tiling.panels * tasksPerPanel};
}

} // namespace ingot::cpu
