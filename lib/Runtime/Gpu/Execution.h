// What a slot for inference and one with variables have in common.
#pragma once

#include "Runtime/Gpu/LoadedCandidate.h"
#include "ingot/HostManager.h"

namespace ingot::gpu {

/// An artifact on a device. Its slots share it.
struct LoadedArtifact {
  std::shared_ptr<const Artifact> artifact;
  std::vector<Buffer> constants;
  /// One for each step. A transfer's has no candidate.
  std::vector<LoadedCandidate> chosen;
};

/// The device memory that steps use in turn.
struct WorkingMemory {
  struct Sizes {
    int64_t temporaries = 0, scratch = 0, workspace = 0, status = 0;

    /// Makes them large enough for this artifact too.
    void include(const LoadedArtifact &loaded);
    int64_t total() const;
  };

  Buffer temporaries, scratch, workspace, status;
};

/// An artifact that is bound to memory and to a stream. A run is `start`, every step, `fetch`, the
/// stream's `finish`, and `conclude`.
class Execution {
public:
  /// Where an input or an output lies on the device.
  struct Place {
    Buffer buffer;
    /// A variable stays there, and no run copies it.
    bool isVariable = false;
  };
  using PlaceFor = FunctionRef<Place(const Port &, Location::Area)>;

  Execution(Driver &driver, Stream &stream, std::shared_ptr<const LoadedArtifact> loaded,
            WorkingMemory memory, PlaceFor placeFor);

  const Artifact &artifact() const { return *loaded_->artifact; }
  std::span<const Address> argumentsOf(size_t step) const { return addresses_[step].arguments; }

  /// Queues the inputs. Nothing after it allocates.
  void start(const ExecutionContext &context);
  void enqueueKernel(size_t step);
  /// Queues the outputs.
  void fetch(ExecutionContext &context);
  /// `seconds` has each step's time, or is empty.
  void conclude(ExecutionContext &context, std::span<const double> seconds);
  /// Throws if a kernel of the concluded run has met bad data.
  void raiseKernelError() const;

private:
  struct Mirror {
    const Port *port;
    Place place;
    /// Made for the first tensor that cannot be copied directly.
    std::shared_ptr<std::byte> staging;

    bool isCopied() const { return !place.isVariable && port->type.size() != 0; }
  };

  Address addressOf(Location location) const;
  /// Null if the tensor needs none.
  std::byte *stagingFor(const Tensor &tensor, Mirror &mirror);
  void upload(const Tensor &tensor, Mirror &mirror);
  std::vector<KernelTime> kernelTimes(std::span<const double> seconds) const;

  Driver &driver_;
  Stream &stream_;
  std::shared_ptr<const LoadedArtifact> loaded_;
  WorkingMemory memory_;
  std::vector<Mirror> inputs_, outputs_;
  /// The host's copy of the status. Null if no step can fail.
  std::shared_ptr<std::byte> hostStatus_;
  std::vector<StepAddresses> addresses_;
};

} // namespace ingot::gpu
