// The devices of this machine, for -list-devices and for reports.
#pragma once

#include "Common/Tool.h"
#include "ingot/HostManager.h"

#include <array>

namespace ingot {

inline constexpr std::array allBackends = {"CPU", "CUDA", "OpenCL", "Interpreter"};

inline bool isGpuBackend(std::string_view name) { return name == "CUDA" || name == "OpenCL"; }

/// The maker's name for a CUDA or OpenCL device. Throws if there is no such device.
std::string gpuName(const DeviceConfig &device);

/// By backend: its `devices`, and the `reason` if there are none.
Json listAllDevices();
std::string deviceTable(const Json &backends);

} // namespace ingot
