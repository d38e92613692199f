#include "CPU/ObjectCode.h"

#include "CPU/Jit.h"
#include "Runtime/Manifest.h"

#include <algorithm>

namespace ingot::cpu {

INGOT_FIELDS(ObjectCode::Call, symbol, launch)
INGOT_FIELDS(ObjectCode, calls, objects, labels)

Backend::Kernels ObjectCode::load() const {
  LoadedCode code = loadObjects(objects, labels);
  Backend::Kernels kernels;
  for (const auto &[symbol, launch] : calls)
    kernels.push_back(std::make_shared<CpuKernel>(code.entryPoints.at(symbol), code.owner, launch));
  return kernels;
}

std::string ObjectCode::save() const {
  bool callsLibrary =
      std::ranges::any_of(calls, [](const Call &call) { return call.launch.routine != nullptr; });
  return callsLibrary ? "" : pack(*this);
}

ObjectCode ObjectCode::restore(std::string_view saved) { return unpack(saved).get<ObjectCode>(); }

} // namespace ingot::cpu
