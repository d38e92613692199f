#pragma once

#include "Models/Model.h"
#include "ingot/HostManager.h"

namespace ingot {

/// What the shared flags say.
struct ModelOptions {
  std::string model;
  std::string weights;
  PortOptions ports;
  std::vector<DeviceConfig> devices = {DeviceConfig()};
  /// Its `floatKind` is for the tool to set: the tools differ in their defaults.
  CompilationContext context;
  std::optional<bool> convertToFp16;
  /// F16 or BF16.
  std::optional<ElemKind> fp16Format;
  std::string profilePath;

  bool json = false;
  bool profileLayers = false;
  std::string tracePath;

  bool recordsKernelTimes() const { return profileLayers || !tracePath.empty(); }
  /// Throws if -fp16-format is given and nothing is converted.
  ElemKind floatKind(bool convertsByDefault) const;
  /// Such as "CUDA,CPU".
  std::string backends() const;
  /// The first device, for a network that a tool runs on the side. Its memory has no limit.
  DeviceConfig sideDevice() const { return {devices[0].backendName, devices[0].deviceID}; }
  /// Of the kernels that run on the processor, if any do.
  std::optional<std::string> instructionSet() const;
  /// The makers' names for the CUDA and OpenCL devices.
  std::vector<std::string> gpuNames() const;
  /// Throws if the loaded profile is of another network, and warns if it is of other weights.
  void checkProfileFits(const Model &opened) const;
};

} // namespace ingot
