#include "Common/RankFlags.h"

#include "Common/BackendFlags.h"
#include "Common/DeviceList.h"
#include "Common/Flags.h"
#include "Runtime/MpiJob.h"

#include <glog/logging.h>

namespace ingot {
namespace {

Flag<int> deviceNum("device_num",
                    "Devices of the first backend, in each rank (default 1, or as the mesh needs)");
Alias numGpus("num_gpus", deviceNum);
ListFlag<unsigned> gpuIds("gpu_id", "The GPUs to use, by their numbers in -list-devices");
Flag<int64_t> deviceMemory("device_memory", "The memory of each device, in MiB (default: all)");

/// Flags that speak of GPUs mean CUDA, unless -backend says otherwise.
void chooseDefaultBackend() {
  if (isBackendGiven() || (gpuIds.empty() && deviceNum.spelling != "num_gpus"))
    return;
  try {
    listDevices("CUDA");
    setDefaultBackend("CUDA");
  } catch (const Error &error) {
    LOG_IF(WARNING, mpi::rank() == 0)
        << "running on the CPU, because there is no CUDA device: " << error.what();
  }
}

/// The ranks of one machine take their GPUs in turn. A `count` of 0 is all that there are.
std::vector<DeviceConfig> gpusOf(const std::string &backend, size_t count) {
  std::vector<unsigned> ids = *gpuIds;
  if (ids.empty())
    for (const DeviceInfo &gpu : listDevices(backend))
      ids.push_back(gpu.config.deviceID);
  if (count > ids.size())
    fail(ErrorCode::InvalidArgument, "{} is more than the {} {} devices {}",
         deviceNum.isGiven() ? fmt::format("--{}={}", deviceNum.spelling, count)
                             : fmt::format("a rank's share of the mesh, {},", count),
         ids.size(), backend, gpuIds.empty() ? "of this machine" : "that --gpu_id names");
  std::vector<DeviceConfig> gpus(count == 0 ? ids.size() : count);
  for (size_t next = mpi::localRank() * gpus.size(); DeviceConfig & gpu : gpus)
    gpu = {backend, ids[next++ % ids.size()]};
  return gpus;
}

std::vector<DeviceConfig> devicesOf(const std::string &backend, std::optional<int> count,
                                    bool isAutomatic) {
  if (isGpuBackend(backend)) {
    bool takesAll = !mpi::wasLaunched() && (isAutomatic || !gpuIds.empty());
    return gpusOf(backend, count.value_or(takesAll ? 0 : 1));
  }
  std::vector<DeviceConfig> devices = cpuDevices(count.value_or(1));
  for (DeviceConfig &device : devices)
    device.backendName = backend;
  return devices;
}

} // namespace

void removeFlagsForInference() {
  removeDeviceFlags();
  removeFlags({"partition-parts", "partition-placement", "dump-partition", "convert-to-fp16",
               "convertToFP16", "fp16-format", "load-profile", "enable-channelwise",
               "quantization-precision", "quantization-schema", "quantization-calibration",
               "assert-all-nodes-quantized"});
}

std::optional<int> givenDeviceCount() {
  return deviceNum.isGiven() ? std::optional(deviceNum.within(1, 256)) : std::nullopt;
}

ModelOptions readFlagsOfRank(std::optional<int> count, bool isAutomatic) {
  chooseDefaultBackend();
  ModelOptions shared = readFlagsForCompiling();
  for (const DeviceConfig &device : std::exchange(shared.devices, {}))
    llvm::append_range(shared.devices,
                       devicesOf(device.backendName, std::exchange(count, {}), isAutomatic));
  if (deviceMemory.isGiven())
    for (DeviceConfig &device : shared.devices)
      device.deviceMemory = deviceMemory.within(1, int64_t{1} << 30) << 20;
  requireRunnable(shared);
  requireFlags(gpuIds.empty() || !isBackendGiven() || !shared.gpuNames().empty(),
               "--gpu_id is for --backend=CUDA or OpenCL");
  if (mpi::rank() != 0)
    shared.context.dump = {};
  return shared;
}

} // namespace ingot
