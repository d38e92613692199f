#pragma once

#include "Runtime/Device.h"
#include "Runtime/Gpu/Chooser.h"

namespace ingot::gpu {

/// Runs kernels on a CUDA or OpenCL device. It must outlive its slots.
class GpuDevice final : public Device {
public:
  GpuDevice(Api api, const DeviceConfig &config);

  int64_t usedBytes() const override { return usedBytes_; }
  int64_t capacityBytes() const override;
  /// It lies on the host, pinned for CUDA. So it is not counted, and may outlive the device.
  Tensor allocate(const Type &type) override;
  std::vector<std::unique_ptr<ExecutionSlot>> load(const std::shared_ptr<const Artifact> &artifact,
                                                   unsigned count) override;

private:
  /// Networks share equal constants on the host, so a place there identifies one.
  using ConstantKey = std::pair<const std::byte *, int64_t>;

  Buffer allocateCounted(int64_t bytes);
  int64_t missingBytes(std::span<const Tensor> constants) const;
  std::vector<Buffer> upload(std::span<const Tensor> constants);

  Driver &driver_;
  std::atomic<int64_t> usedBytes_ = 0;
  /// One artifact is loaded at a time. Runs do not take it.
  std::mutex loadMutex_;
  std::map<ConstantKey, std::weak_ptr<void>> constants_;
  Chooser chooser_;
};

} // namespace ingot::gpu
