#pragma once

#include "Runtime/Communicator.h"
#include "ingot/HostManager.h"

namespace ingot {

/// The steps of an artifact that take one buffer, in order. A temporary holds nothing before the
/// first and after the last.
struct BufferUse {
  Location location;
  int64_t bytes = 0;
  std::vector<size_t> steps;
};

/// Artifacts that run one at a time on one device, and share their temporaries and their variables.
struct StatefulNetwork {
  std::vector<std::shared_ptr<const Artifact>> artifacts;
  /// Memory that stays on the device, and starts as zeros. Each input and each output of that name
  /// is this memory.
  std::vector<Port> variables;
  /// The memory beyond the device's that the transfers use.
  int64_t swapBytes = 0;
  /// Above 1, the temporaries are paged on demand, up to so many times the device's capacity.
  double pagingFactor = 1;
  /// For paging: the buffers of each artifact.
  std::vector<std::vector<BufferUse>> uses;
  /// Null if there are no collectives. It outlives the slot.
  Communicator *communicator = nullptr;
  /// Whether every device of every rank is a CUDA device.
  bool isMeshAllCuda = false;
  /// For a device on the host. Null: its usual one.
  std::shared_ptr<ThreadPool> pool;
};

class StatefulSlot {
public:
  virtual ~StatefulSlot() = default;

  virtual void write(const std::string &variable, const Tensor &value) = 0;
  virtual Tensor read(const std::string &variable) = 0;
  /// `context` holds a tensor of the right type for each input and output that is no variable.
  virtual void run(size_t artifact, ExecutionContext &context) = 0;
  /// The most device memory that it has held.
  virtual int64_t peakBytes() const = 0;
};

} // namespace ingot
