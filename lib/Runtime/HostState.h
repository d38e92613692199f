#pragma once

#include "Runtime/Scheduler.h"

namespace ingot {

/// Shared with the compiler, which defines `addNetwork`.
struct HostManager::State {
  // The scheduler holds the devices' slots, so it is destroyed first.
  Devices devices;
  Scheduler scheduler;

  explicit State(const HostConfig &config) : scheduler(config, devices) {}
};

} // namespace ingot
