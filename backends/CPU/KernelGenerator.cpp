#include "CPU/KernelGenerator.h"

#include "CPU/ColumnGenerator.h"
#include "CPU/Conv/PackedConv.h"
#include "CPU/Fft/Generator.h"
#include "CPU/LoopGenerator.h"
#include "CPU/OwnKernel.h"
#include "CPU/RowGenerator.h"
#include "CPU/StandaloneGenerator.h"

namespace ingot::cpu {

Launch generateKernel(Emitter &k, const Group &group) {
  if (group.root().as<fft::Stage>())
    return generateFft(k, group);
  if (group.root().as<Standalone>())
    return generateStandalone(k, group);
  if (group.root().as<RowStages>())
    return generateRows(k, group);
  if (const auto *own = group.anchor ? group.anchor->as<OwnKernel>() : nullptr)
    return own->generate(k, group);
  const auto *conv = group.anchor ? group.anchor->as<PackedConv>() : nullptr;
  if (!conv) {
    LoopNest nest = lowerToLoops(group);
    return (nest.sums.empty() ? generateLoops : generateColumns)(k, std::move(nest));
  }
  Launch launch = conv->generate(k, group);
  launch.method = conv->method;
  return launch;
}

} // namespace ingot::cpu
