#include "Runtime/Gpu/GpuDevice.h"

#include "Runtime/Gpu/GpuSlot.h"
#include "Support/Arithmetic.h"
#include "Support/Fork.h"

#include <algorithm>

namespace ingot::gpu {

GpuDevice::GpuDevice(Api api, const DeviceConfig &config)
    : Device(config), driver_(driverFor(api, config.deviceID)), chooser_(driver_, describe()) {
  if (config.numaNode)
    fail(ErrorCode::Unsupported, "{}: only CPU devices have a NUMA node", describe());
}

Tensor GpuDevice::allocate(const Type &type) {
  std::shared_ptr<std::byte> memory =
      withContext(describe(), [&] { return driver_.allocateOnHost(type.bytes()); });
  std::fill_n(memory.get(), type.bytes(), std::byte{});
  return {type, memory.get(), memory};
}

std::vector<Buffer> GpuDevice::upload(std::span<const Tensor> constants) {
  std::vector<Buffer> buffers;
  std::unique_ptr<Stream> stream = driver_.makeStream();
  for (const Tensor &constant : constants)
    buffers.push_back(ledger_.share(constant, [&] {
      int64_t bytes = constant.type().bytes();
      Buffer buffer = driver_.allocate(bytes);
      if (bytes != 0)
        stream->upload({buffer.get()}, constant.data(), bytes);
      return buffer;
    }));
  stream->finish();
  return buffers;
}

std::vector<std::unique_ptr<ExecutionSlot>>
GpuDevice::load(const std::shared_ptr<const Artifact> &artifact, unsigned count) {
  ForkGuard guard;
  std::lock_guard lock(loadMutex_);
  auto loaded = std::make_shared<LoadedArtifact>(LoadedArtifact{artifact});

  int64_t free = capacityBytes() - usedBytes();
  int64_t constantBytes = ledger_.missingBytes(artifact->constants);
  auto neededBytes = [&] {
    return checkedAdd(constantBytes, checkedMultiply(GpuSlot::bytesFor(*loaded), count));
  };
  requireRoom(neededBytes(), free);
  withContext(describe(), [&] {
    loaded->constants = upload(artifact->constants);
    loaded->chosen = chooser_.choose(*artifact, loaded->constants);
  });
  requireRoom(neededBytes(), free); // Only now is the kernels' scratch memory known.

  std::vector<std::unique_ptr<ExecutionSlot>> slots(count);
  for (auto &slot : slots)
    slot = withContext(describe(), [&] {
      return std::make_unique<GpuSlot>(driver_, describe(), loaded, [&](int64_t bytes) {
        return ledger_.enter(bytes, driver_.allocate(bytes));
      });
    });
  return slots;
}

std::unique_ptr<StatefulSlot> GpuDevice::loadStateful(StatefulNetwork /*network*/) {
  fail(ErrorCode::Unsupported, "{} cannot hold variables", describe());
}

} // namespace ingot::gpu
