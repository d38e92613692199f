#include "Runtime/BundleHost.h"

#include "Runtime/BundleLoader.h"
#include "Support/Errors.h"

namespace ingot {

void BundleHost::add(const std::string &name, const std::string &folder, unsigned replicas) {
  // Each manager knows only its own names.
  if (std::lock_guard lock(mutex_); !beingAdded_.insert(name).second)
    fail(ErrorCode::DuplicateNetwork, "there is already a network {} being added", quote(name));
  auto release = [this](const std::string *reserved) {
    std::lock_guard lock(mutex_);
    beingAdded_.erase(*reserved);
  };
  std::unique_ptr<const std::string, decltype(release)> reservation(&name, release);
  if (managerOf(name).networkAdded(name))
    fail(ErrorCode::DuplicateNetwork, "there is already a network {}", quote(name));
  managerFor(backendOfBundle(findManifest(folder, name)))
      .addBundle(name, folder, {.replicationCount = replicas});
}

HostManager &BundleHost::managerOf(const std::string &name) {
  std::lock_guard lock(mutex_);
  for (auto &[backend, manager] : managers_)
    if (manager.networkAdded(name))
      return manager;
  return managers_.at("CPU");
}

HostManager &BundleHost::managerFor(const std::string &backendName) {
  // Each waiting request is a caller's thread, so the queue needs no limit of its own.
  HostConfig config{.maxQueueSize = SIZE_MAX};
  std::vector devices =
      backendName == "CPU" ? cpuDevices(1) : std::vector{DeviceConfig{backendName}};
  std::lock_guard lock(mutex_);
  return managers_.try_emplace(backendName, devices, config).first->second;
}

} // namespace ingot
