#include "Runtime/Gpu/Driver.h"

#include "Support/Errors.h"

#include <map>
#include <mutex>

namespace ingot::gpu {

std::string describeDevice(Api api, unsigned device) {
  return fmt::format("{} device {}", backendName(api), device);
}

std::vector<GpuInfo> listGpus(Api api) {
  return withContext(backendName(api), [&] {
    std::vector<GpuInfo> gpus = api == Api::Cuda ? listCudaDevices() : listOpenClDevices();
    if (gpus.empty())
      fail(ErrorCode::Unsupported, "there is no device");
    return gpus;
  });
}

Driver &driverFor(Api api, unsigned device) {
  std::vector<GpuInfo> gpus = listGpus(api);
  if (device >= gpus.size())
    fail(ErrorCode::InvalidArgument, "there is no {}: the last is device {}",
         describeDevice(api, device), gpus.size() - 1);

  static std::mutex mutex;
  // Never destroyed, since a static HostManager or Tensor may need its driver at exit.
  static auto &drivers = *new std::map<std::pair<Api, unsigned>, std::unique_ptr<Driver>>();
  std::lock_guard lock(mutex);
  std::unique_ptr<Driver> &driver = drivers[{api, device}];
  if (!driver)
    driver = withContext(describeDevice(api, device), [&] {
      return (api == Api::Cuda ? makeCudaDriver : makeOpenClDriver)(device, gpus[device]);
    });
  return *driver;
}

} // namespace ingot::gpu
