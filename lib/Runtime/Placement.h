// Loads artifacts on devices, as a Network.
#pragma once

#include "Runtime/Network.h"
#include "Support/FunctionRef.h"

namespace ingot {

/// Throws if the context's replicationCount is out of range.
unsigned replicasIn(const CompilationContext &context);

/// Networks with the same weights, packed the same way, share them, whatever Module they came in.
std::shared_ptr<const Artifact> shareConstants(Artifact artifact);

/// With a `batch` above 1, each input and output has a first axis more, of that extent.
using ArtifactFor =
    FunctionRef<std::shared_ptr<const Artifact>(const std::string &backendName, size_t batch)>;

/// Loads a whole network on the least used device that has room, or on all that have if the context
/// saturates the host. Asks once for each artifact, and skips a backend that has none.
Network placeNetwork(const std::string &name, const Devices &devices,
                     const CompilationContext &context, ArtifactFor artifactFor);

/// One part of a split network. An output that a later part has as an input is a cut tensor, and
/// its name is none of the whole network's. All other ports are the whole network's.
struct Part {
  std::shared_ptr<const Artifact> artifact;
  /// Positions in the list of devices. Each gets a copy, and the first also holds the cut outputs.
  std::vector<size_t> devices;
};

/// The runs that a split network has in flight, and so the copies of each cut tensor, if its parts
/// have so many slots in all.
constexpr size_t framesFor(size_t slots) { return slots + 1; }

Network placeParts(const std::string &name, const Signature &signature, std::span<const Part> parts,
                   const Devices &devices, const CompilationContext &context);

} // namespace ingot
