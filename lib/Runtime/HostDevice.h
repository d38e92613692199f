#pragma once

#include "Runtime/Device.h"

#include <mutex>

namespace ingot {

/// Runs kernels in this process, on its thread pool or its NUMA node's. It must outlive its slots.
class HostDevice final : public Device {
public:
  explicit HostDevice(const DeviceConfig &config);

  int64_t usedBytes() const override;
  int64_t capacityBytes() const override;
  Tensor allocate(const Type &type) override;
  std::vector<std::unique_ptr<ExecutionSlot>> load(const std::shared_ptr<const Artifact> &artifact,
                                                   unsigned count) override;

private:
  class Reservation;
  class Slot;

  mutable std::mutex mutex_;
  int64_t usedBytes_ = 0;
  /// A constant that several networks share is counted once.
  std::map<const std::byte *, int> constantUsers_;
};

} // namespace ingot
