#pragma once

#include "Runtime/Device.h"
#include "Runtime/Gpu/Chooser.h"
#include "Runtime/Gpu/Execution.h"

namespace ingot::gpu {

/// Runs kernels on a CUDA or OpenCL device. It must outlive its slots.
class GpuDevice final : public Device {
public:
  GpuDevice(Api api, const DeviceConfig &config);

  /// It lies on the host, pinned for CUDA. So it is not counted, and may outlive the device.
  Tensor allocate(const Type &type) override;
  std::vector<std::unique_ptr<ExecutionSlot>> load(const std::shared_ptr<const Artifact> &artifact,
                                                   unsigned count) override;
  std::unique_ptr<StatefulSlot> loadStateful(StatefulNetwork network) override;

private:
  int64_t installedBytes() const override { return driver_.info().memoryBytes; }
  std::vector<Buffer> upload(std::span<const Tensor> constants);
  /// Uploads its constants, and chooses its kernels.
  void prepare(LoadedArtifact &loaded);
  Buffer allocateCounted(int64_t bytes) { return ledger_.enter(bytes, driver_.allocate(bytes)); }

  Driver &driver_;
  /// One artifact is loaded at a time. Runs do not take it.
  std::mutex loadMutex_;
  Chooser chooser_;
};

} // namespace ingot::gpu
