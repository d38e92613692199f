#include "Runtime/BundleLoader.h"
#include "Runtime/HostState.h"
#include "Runtime/Placement.h"
#include "Support/Errors.h"

#include <algorithm>

namespace ingot {

HostManager::HostManager(const std::vector<DeviceConfig> &devices, const HostConfig &config)
    : state_(std::make_unique<State>(config)) {
  if (devices.empty())
    fail(ErrorCode::InvalidArgument, "a HostManager needs at least one device");
  for (const DeviceConfig &device : devices)
    state_->devices.push_back(makeDevice(device));
}

// Callbacks may still call into this object, so they end before its members do.
HostManager::~HostManager() { state_->scheduler.shutDown(); }

void HostManager::addBundle(const std::string &name, const std::string &folder,
                            const CompilationContext &context) {
  if (context.batching.maxBatchSize > 1 || context.partition.parts > 1 ||
      !context.partition.placement.empty())
    fail(ErrorCode::Unsupported,
         "network {}: a bundle is compiled already, and can be neither batched nor split",
         quote(name));
  auto load = [&] {
    LoadedBundle bundle = loadBundle(findManifest(folder, name));
    if (std::ranges::none_of(state_->devices, [&](const auto &device) {
          return device->config().backendName == bundle.backendName;
        }))
      fail(ErrorCode::Unsupported,
           "network {}: was compiled for {}, which is none of the devices' backends", quote(name),
           bundle.backendName);
    std::vector<Network> networks;
    networks.push_back(withContext("network " + quote(name), [&] {
      return placeNetwork(name, state_->devices, context, [&](const std::string &backend, size_t) {
        return backend == bundle.backendName ? bundle.artifact : nullptr;
      });
    }));
    return networks;
  };
  state_->scheduler.add({name}, load, context.replacesNetwork);
}

bool HostManager::networkAdded(const std::string &name) const {
  return state_->scheduler.contains(name);
}

Signature HostManager::signature(const std::string &name) const {
  return state_->scheduler.signature(name);
}

void HostManager::removeNetwork(const std::string &name) { state_->scheduler.remove(name); }

void HostManager::clearHost() { state_->scheduler.clear(); }

Tensor HostManager::allocateTensor(const Type &type) const {
  for (const std::unique_ptr<Device> &device : state_->devices)
    if (device->config().backendName == "CUDA" && !device->hasFailed)
      return device->allocate(type);
  return Tensor(type);
}

RunId HostManager::runNetwork(const std::string &name, std::unique_ptr<ExecutionContext> context,
                              ResultCallback callback, int64_t priority) {
  return state_->scheduler.submit(name, std::move(context), std::move(callback), priority);
}

void HostManager::runNetworkBlocking(const std::string &name, ExecutionContext &context,
                                     int64_t priority) {
  state_->scheduler.runBlocking(name, context, priority);
}

bool HostManager::cancel(RunId id) { return state_->scheduler.cancel(id); }

void HostManager::shutDown() { state_->scheduler.shutDown(); }

void HostManager::setDeviceFailed(size_t device, bool hasFailed) {
  state_->scheduler.setDeviceFailed(device, hasFailed);
}

Statistics HostManager::statistics() const { return state_->scheduler.statistics(); }

} // namespace ingot
