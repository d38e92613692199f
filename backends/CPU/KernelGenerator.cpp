#include "CPU/KernelGenerator.h"

#include "CPU/Conv/PackedConv.h"
#include "CPU/LoopGenerator.h"
#include "CPU/RowGenerator.h"
#include "CPU/StandaloneGenerator.h"

namespace ingot::cpu {

Launch generateKernel(Emitter &k, const Group &group) {
  for (Value operand : group.operands)
    if (operand.kind() == ElemKind::Complex64)
      fail(ErrorCode::Unsupported, "{}: the CPU backend has no kernels for complex64",
           group.root().describe());
  if (group.root().as<Standalone>())
    return generateStandalone(k, group);
  if (group.root().as<RowStages>())
    return generateRows(k, group);
  const auto *conv = group.anchor ? group.anchor->as<PackedConv>() : nullptr;
  if (!conv)
    return generateLoops(k, lowerToLoops(group));
  Launch launch = conv->generate(k, group);
  launch.method = conv->method;
  return launch;
}

} // namespace ingot::cpu
