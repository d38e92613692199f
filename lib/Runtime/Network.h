#pragma once

#include "Runtime/Device.h"
#include "Support/FunctionRef.h"

namespace ingot {

/// A compiled function, loaded on one or more devices.
struct Network {
  struct Slot {
    size_t device;
    std::unique_ptr<ExecutionSlot> execution;
  };

  std::string name;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  /// In order of preference: each device's first slot comes before any device's second.
  std::vector<Slot> slots;

  /// Throws unless `context` has every input, and only tensors of the right names and types.
  void check(const ExecutionContext &context) const;
  /// Runs a checked context. The caller has `slot` to itself.
  void run(size_t slot, ExecutionContext &context) const;
};

/// Networks with the same weights, packed the same way, share them, whatever Module they came in.
std::shared_ptr<const Artifact> shareConstants(Artifact artifact);

using Devices = std::vector<std::unique_ptr<Device>>;
using ArtifactFor = FunctionRef<std::shared_ptr<const Artifact>(const std::string &backendName)>;

/// Loads a network on the least used device that has room, or on all that have if the context
/// saturates the host. Asks once for each backend's artifact, and skips a backend that has none.
Network placeNetwork(const std::string &name, const Devices &devices,
                     const CompilationContext &context, ArtifactFor artifactFor);

} // namespace ingot
