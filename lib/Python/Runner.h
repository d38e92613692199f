#pragma once

#include "Runtime/Device.h"

#include <mutex>

namespace ingot::python {

/// A compiled network on a device of its own. Nobody queues: it has a slot for each of the most
/// threads that have run it at once.
class Runner {
public:
  Runner(std::shared_ptr<const Artifact> artifact, const DeviceConfig &device);

  const Artifact &artifact() const { return *artifact_; }
  /// `context` holds a tensor of the right type for every input and output.
  void run(ExecutionContext &context);

private:
  std::unique_ptr<ExecutionSlot> takeSlot();

  std::shared_ptr<const Artifact> artifact_;
  std::unique_ptr<Device> device_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<ExecutionSlot>> freeSlots_;
};

} // namespace ingot::python
