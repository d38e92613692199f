#pragma once

#include "Runtime/Device.h"
#include "Runtime/Gpu/LoadedCandidate.h"
#include "Support/FunctionRef.h"

namespace ingot::gpu {

/// An artifact on a device. Its slots share it.
struct LoadedArtifact {
  std::shared_ptr<const Artifact> artifact;
  std::vector<Buffer> constants;
  /// One for each step.
  std::vector<LoadedCandidate> chosen;
};

/// It has a stream of its own, so that its copies overlap other slots' kernels.
class GpuSlot final : public ExecutionSlot {
public:
  /// `device` names it in errors. `allocate` gives the device memory, `bytesFor` in all.
  GpuSlot(Driver &driver, std::string device, std::shared_ptr<const LoadedArtifact> loaded,
          FunctionRef<Buffer(int64_t)> allocate);

  static int64_t bytesFor(const LoadedArtifact &loaded);

  /// Once its kernels are queued, a request runs to its end.
  void runUntil(const std::atomic<bool> &stops, ExecutionContext &context) override;

private:
  /// An input's or an output's place on the device.
  struct Mirror {
    Buffer buffer;
    /// Made for the first tensor that cannot be copied directly.
    std::shared_ptr<std::byte> staging;
  };

  Address addressOf(Location location) const;
  void enqueue(size_t step);
  /// Null if the tensor needs none.
  std::byte *stagingFor(const Tensor &tensor, Mirror &mirror);
  void upload(const Tensor &tensor, Mirror &mirror);
  void runTimed(std::vector<KernelTime> &times);
  /// Returns the status.
  int32_t execute(const std::atomic<bool> &stops, ExecutionContext &context);

  Driver &driver_;
  std::string device_;
  std::shared_ptr<const LoadedArtifact> loaded_;
  const Artifact &artifact_;
  Buffer temporaries_, scratch_, workspace_, status_;
  std::vector<Mirror> inputs_, outputs_;
  /// The host's copy of the status. Null if no step can fail.
  std::shared_ptr<std::byte> hostStatus_;
  std::vector<StepAddresses> addresses_;
  /// After the memory, so that it is destroyed first.
  std::unique_ptr<Stream> stream_;
  std::function<void()> enqueueAll_;
};

} // namespace ingot::gpu
