#include "Runtime/Gpu/GpuDevice.h"

#include "Runtime/Gpu/GpuSlot.h"
#include "Support/Arithmetic.h"
#include "Support/Fork.h"
#include "Support/Memory.h"

#include <algorithm>
#include <set>

namespace ingot::gpu {

GpuDevice::GpuDevice(Api api, const DeviceConfig &config)
    : Device(config), driver_(driverFor(api, config.deviceID)), chooser_(driver_, describe()) {
  if (config.numaNode)
    fail(ErrorCode::Unsupported, "{}: only CPU devices have a NUMA node", describe());
}

int64_t GpuDevice::capacityBytes() const {
  uint64_t all = driver_.info().memoryBytes;
  return static_cast<int64_t>(config().deviceMemory == 0 ? all
                                                         : std::min(all, config().deviceMemory));
}

Tensor GpuDevice::allocate(const Type &type) {
  std::shared_ptr<std::byte> memory =
      withContext(describe(), [&] { return driver_.allocateOnHost(type.bytes()); });
  std::fill_n(memory.get(), type.bytes(), std::byte{});
  return {type, memory.get(), memory};
}

Buffer GpuDevice::allocateCounted(int64_t bytes) {
  Buffer buffer = driver_.allocate(bytes);
  usedBytes_ += bytes;
  return {buffer.get(), [this, buffer, bytes](void *) mutable {
            buffer.reset();
            usedBytes_ -= bytes;
          }};
}

int64_t GpuDevice::missingBytes(std::span<const Tensor> constants) const {
  std::set<ConstantKey> missing;
  int64_t bytes = 0;
  for (const Tensor &constant : constants) {
    ConstantKey key(constant.data(), constant.type().bytes());
    if (!constants_.contains(key) && missing.insert(key).second)
      bytes += constant.type().bytes();
  }
  return bytes;
}

// Whoever holds one of the buffers also holds its tensor, so no other can come to lie in its place.
std::vector<Buffer> GpuDevice::upload(std::span<const Tensor> constants) {
  std::vector<Buffer> buffers;
  std::unique_ptr<Stream> stream = driver_.makeStream();
  for (const Tensor &constant : constants) {
    int64_t bytes = constant.type().bytes();
    std::weak_ptr<void> &known = constants_[{constant.data(), bytes}];
    Buffer &buffer = buffers.emplace_back(known.lock());
    if (buffer)
      continue;
    known = buffer = allocateCounted(bytes);
    if (bytes != 0)
      stream->upload({buffer.get()}, constant.data(), bytes);
  }
  stream->finish();
  return buffers;
}

std::vector<std::unique_ptr<ExecutionSlot>>
GpuDevice::load(const std::shared_ptr<const Artifact> &artifact, unsigned count) {
  ForkGuard guard;
  std::lock_guard lock(loadMutex_);
  std::erase_if(constants_, [](const auto &entry) { return entry.second.expired(); });
  auto loaded = std::make_shared<LoadedArtifact>(LoadedArtifact{artifact});

  int64_t free = capacityBytes() - usedBytes();
  int64_t constantBytes = missingBytes(artifact->constants);
  auto requireRoom = [&] {
    int64_t needed = checkedAdd(constantBytes, checkedMultiply(GpuSlot::bytesFor(*loaded), count));
    if (needed > free)
      fail(ErrorCode::OutOfMemory, "needs {} on {}, which has {} free", formatBytes(needed),
           describe(), formatBytes(free));
  };
  requireRoom();
  withContext(describe(), [&] {
    loaded->constants = upload(artifact->constants);
    loaded->chosen = chooser_.choose(*artifact, loaded->constants);
  });
  requireRoom(); // Only now is the kernels' scratch memory known.

  std::vector<std::unique_ptr<ExecutionSlot>> slots(count);
  for (auto &slot : slots)
    slot = withContext(describe(), [&] {
      return std::make_unique<GpuSlot>(driver_, describe(), loaded,
                                       [&](int64_t bytes) { return allocateCounted(bytes); });
    });
  return slots;
}

} // namespace ingot::gpu
