#include "Runtime/Gpu/GpuDevice.h"

#include "Runtime/Gpu/GpuSlot.h"
#include "Runtime/Gpu/StatefulGpuSlot.h"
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

void GpuDevice::prepare(LoadedArtifact &loaded) {
  withContext(describe(), [&] {
    loaded.constants = upload(loaded.artifact->constants);
    loaded.chosen = chooser_.choose(*loaded.artifact, loaded.constants);
  });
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
  prepare(*loaded);
  requireRoom(neededBytes(), free); // Only now is the kernels' scratch memory known.

  std::vector<std::unique_ptr<ExecutionSlot>> slots(count);
  for (auto &slot : slots)
    slot = withContext(describe(), [&] {
      return std::make_unique<GpuSlot>(driver_, describe(), loaded,
                                       [&](int64_t bytes) { return allocateCounted(bytes); });
    });
  return slots;
}

std::unique_ptr<StatefulSlot> GpuDevice::loadStateful(StatefulNetwork network) try {
  ForkGuard guard;
  std::lock_guard lock(loadMutex_);
  std::vector<std::shared_ptr<LoadedArtifact>> artifacts;
  std::vector<Tensor> constants;
  WorkingMemory::Sizes sizes;
  for (const auto &artifact : network.artifacts) {
    sizes.include(
        *artifacts.emplace_back(std::make_shared<LoadedArtifact>(LoadedArtifact{artifact})));
    constants.insert(constants.end(), artifact->constants.begin(), artifact->constants.end());
  }

  int64_t free = capacityBytes() - usedBytes();
  bool isPaged = network.pagingFactor > 1;
  int64_t pagedBytes =
      std::min(pagedCapacity(network.pagingFactor) - capacityBytes(), sizes.temporaries);
  int64_t fixedBytes =
      checkedAdd(ledger_.missingBytes(constants), StatefulGpuSlot::portBytes(network));
  auto neededBytes = [&] { return checkedAdd(fixedBytes, sizes.total()); };
  requireRoom(neededBytes(), free + pagedBytes);
  WorkingMemory memory;
  if (isPaged) // It takes no room until it is touched, and may be refused.
    memory.temporaries =
        withContext(describe(), [&] { return driver_.allocatePaged(sizes.temporaries); });
  for (const auto &loaded : artifacts) {
    prepare(*loaded);
    sizes.include(*loaded);
  }
  requireRoom(neededBytes(), free + pagedBytes); // Only now is the kernels' scratch memory known.

  int64_t heldBytes = std::min(neededBytes(), free);
  return withContext(describe(), [&] {
    memory = {
        isPaged ? ledger_.enter(sizes.temporaries - (neededBytes() - heldBytes), memory.temporaries)
                : allocateCounted(sizes.temporaries),
        allocateCounted(sizes.scratch), allocateCounted(sizes.workspace),
        allocateCounted(sizes.status)};
    return std::make_unique<StatefulGpuSlot>(
        driver_, describe(), network,
        StatefulGpuSlot::Artifacts(artifacts.begin(), artifacts.end()), memory,
        [&](int64_t bytes) { return allocateCounted(bytes); }, heldBytes);
  });
} catch (...) {
  if (network.communicator)
    network.communicator->giveUp();
  throw;
}

} // namespace ingot::gpu
