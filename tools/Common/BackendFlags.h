// The part of the shared flags that chooses backends and devices, and sets them up.
#pragma once

#include "Common/ModelOptions.h"

namespace ingot {

/// `defaultCount` stands in for -num-devices. It does not ask whether the devices exist.
std::vector<DeviceConfig> readDevices(unsigned defaultCount);
void removeDeviceFlags();

bool isBackendGiven();
/// In place of CPU, where -backend is not given.
void setDefaultBackend(const std::string &name);

/// Fills in what `context` has for the backends. Their dumps go to `dumps`.
void readBackendFlags(CompilationContext &context, std::ostream &dumps);

/// Throws if this build or this machine cannot run what `options` ask for.
void requireRunnable(const ModelOptions &options);

} // namespace ingot
