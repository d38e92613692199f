// The one method of HostManager that needs the compiler.
#include "Compiler/CompileBatch.h"
#include "Runtime/HostState.h"
#include "Runtime/Placement.h"

#include <algorithm>

namespace ingot {
namespace {

Network compileAndPlace(Function function, const Devices &devices,
                        const CompilationContext &context) {
  std::string name = function.name();
  return placeNetwork(name, devices, context, [&](const std::string &backend, size_t batch) {
    // With one backend the largest batch is the last compilation, which may consume the function.
    bool isOnlyBackend = std::ranges::all_of(
        devices, [&](const auto &device) { return device->config().backendName == backend; });
    bool isLast = isOnlyBackend && batch == context.batching.maxBatchSize;
    return shareConstants(
        compileBatch(isLast ? std::move(function) : Function(function), batch, backend, context));
  });
}

} // namespace

void HostManager::addNetwork(Module module, const CompilationContext &context) {
  std::vector<std::string> names;
  for (const Function &function : module.functions())
    names.push_back(function.name());
  if (names.empty())
    fail(ErrorCode::InvalidArgument, "the module has no function");
  auto load = [&] {
    std::vector<Network> networks;
    for (Function &function : module.functions())
      networks.push_back(withContext("network " + quote(function.name()), [&] {
        return compileAndPlace(std::move(function), state_->devices, context);
      }));
    return networks;
  };
  state_->scheduler.add(names, load, context.replacesNetwork);
}

} // namespace ingot
