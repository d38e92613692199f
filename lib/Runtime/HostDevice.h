#pragma once

#include "Runtime/Device.h"

#include <mutex>

namespace ingot {

/// Runs kernels in this process, on its thread pool or its NUMA node's. It must outlive its slots.
class HostDevice final : public Device {
public:
  explicit HostDevice(const DeviceConfig &config);

  Tensor allocate(const Type &type) override;
  std::vector<std::unique_ptr<ExecutionSlot>> load(const std::shared_ptr<const Artifact> &artifact,
                                                   unsigned count) override;
  std::unique_ptr<StatefulSlot> loadStateful(StatefulNetwork network) override;

private:
  struct Reservation;
  class Slot;

  int64_t installedBytes() const override;
  std::vector<Ledger::Entry> reserve(int64_t bytes, std::span<const Tensor> constants = {});

  std::mutex mutex_;
};

} // namespace ingot
