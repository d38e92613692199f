#include "Common/DeviceList.h"

#include "CPU/Target.h"
#include "Support/Errors.h"
#include "Support/Machine.h"
#include "Support/Memory.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace ingot {

std::string gpuName(const DeviceConfig &device) {
  std::vector<DeviceInfo> all = listDevices(device.backendName);
  if (device.deviceID >= all.size())
    fail(ErrorCode::InvalidArgument,
         "there is no {} device {}: this machine has {} (-list-devices)", device.backendName,
         device.deviceID, all.size());
  return all[device.deviceID].name;
}

Json machineOf(const ModelOptions &options) {
  Json machine = {{"processor", processorName()}, {"cores", usableCores()}};
  if (std::optional<std::string> name = options.instructionSet())
    machine["instruction_set"] = *name;
  if (std::vector<std::string> names = options.gpuNames(); !names.empty())
    machine["gpu"] = fmt::to_string(fmt::join(names, ", "));
  return machine;
}

Json listAllDevices() {
  Json backends;
  for (const std::string backend : allBackends) {
    Json &entry = backends[backend] = {{"devices", Json::array()}};
    try {
      if (backend == "CPU") // The runtime has its devices even where the compiler has no backend.
        cpu::runnableTarget({});
      for (const auto &[config, name] : listDevices(backend))
        entry["devices"].push_back(
            {{"id", config.deviceID}, {"name", name}, {"memory_bytes", config.deviceMemory}});
    } catch (const Error &error) {
      entry["reason"] = error.what();
    }
  }
  return backends;
}

std::string deviceTable(const Json &backends) {
  std::string text;
  for (const auto &[backend, entry] : backends.items()) {
    for (const Json &device : entry["devices"])
      text += fmt::format("{:<11} {:>4}  {} ({})\n", backend, device["id"].dump(),
                          device["name"].get<std::string>(), formatBytes(device["memory_bytes"]));
    if (entry.contains("reason"))
      text += fmt::format("{:<11} none  {}\n", backend, entry["reason"].get<std::string>());
  }
  return text;
}

} // namespace ingot
