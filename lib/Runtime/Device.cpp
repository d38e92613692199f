#include "Runtime/Device.h"

#include "Runtime/HostDevice.h"
#include "Support/Errors.h"

namespace ingot {

std::string Device::describe() const {
  return fmt::format("{} device {}", config_.backendName, config_.deviceID);
}

std::unique_ptr<Device> makeDevice(const DeviceConfig &config) {
  if (config.backendName == "CPU" || config.backendName == "Interpreter")
    return std::make_unique<HostDevice>(config);
  fail(ErrorCode::Unsupported, "there is no backend {}; the backends are CPU and Interpreter",
       quote(config.backendName));
}

} // namespace ingot
