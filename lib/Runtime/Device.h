#pragma once

#include "Runtime/Artifact.h"
#include "Runtime/Ledger.h"
#include "Runtime/StatefulSlot.h"
#include "ingot/HostManager.h"

#include <atomic>

namespace ingot {

/// The memory for one run at a time of one network on one device.
class ExecutionSlot {
public:
  virtual ~ExecutionSlot() = default;
  /// `context` holds a tensor of the right type for every input and output. A device that has
  /// broken down throws DeviceFailed.
  void run(ExecutionContext &context) { runUntil(false, context); }
  /// The same, but it returns early once `stops` is set.
  virtual void runUntil(const std::atomic<bool> &stops, ExecutionContext &context) = 0;
};

class Device {
public:
  explicit Device(DeviceConfig config) : config_(std::move(config)) {}
  virtual ~Device() = default;

  const DeviceConfig &config() const { return config_; }
  /// Such as "CPU device 0".
  std::string describe() const;

  int64_t usedBytes() const { return ledger_.usedBytes(); }
  int64_t capacityBytes() const;
  /// What it may hold if memory is paged, up to `factor` times its capacity.
  int64_t pagedCapacity(double factor) const;

  /// Zeros, in the host memory that this device reaches best. If that is its own, they count as
  /// used. Throws OutOfMemory if they do not fit.
  virtual Tensor allocate(const Type &type) = 0;

  /// Makes `count` slots for the artifact, whose memory is given back when they are destroyed.
  /// Throws OutOfMemory if they do not fit.
  virtual std::vector<std::unique_ptr<ExecutionSlot>>
  load(const std::shared_ptr<const Artifact> &artifact, unsigned count) = 0;
  virtual std::unique_ptr<StatefulSlot> loadStateful(StatefulNetwork network) = 0;

  /// It then gets no networks and no requests.
  std::atomic<bool> hasFailed = false;

protected:
  /// All that it has, whatever its configuration allows.
  virtual int64_t installedBytes() const = 0;
  /// Throws OutOfMemory if more is needed than is free.
  void requireRoom(int64_t neededBytes, int64_t freeBytes) const;

  Ledger ledger_;

private:
  DeviceConfig config_;
};

using Devices = std::vector<std::unique_ptr<Device>>;

/// Throws if there is no such backend.
std::unique_ptr<Device> makeDevice(const DeviceConfig &config);

} // namespace ingot
