#pragma once

#include "Runtime/Device.h"
#include "Runtime/Gpu/Execution.h"

namespace ingot::gpu {

/// It has a stream of its own, so that its copies overlap other slots' kernels.
class GpuSlot final : public ExecutionSlot {
public:
  /// `device` names it in errors. `allocate` gives the device memory, `bytesFor` in all.
  GpuSlot(Driver &driver, std::string device, const std::shared_ptr<const LoadedArtifact> &loaded,
          FunctionRef<Buffer(int64_t)> allocate);

  static int64_t bytesFor(const LoadedArtifact &loaded);

  /// Once its kernels are queued, a request runs to its end.
  void runUntil(const std::atomic<bool> &stops, ExecutionContext &context) override;

private:
  void enqueueKernels(bool marksTimes);
  void execute(const std::atomic<bool> &stops, ExecutionContext &context);

  std::string device_;
  std::unique_ptr<Execution> execution_;
  /// After the memory, so that it is destroyed first.
  std::unique_ptr<Stream> stream_;
  std::function<void()> enqueueAll_;
};

} // namespace ingot::gpu
