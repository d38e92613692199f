#pragma once

#include "Runtime/Gpu/Execution.h"
#include "Runtime/Gpu/Transfers.h"

#include <map>

namespace ingot::gpu {

/// After a run has failed on the device, it refuses all others.
class StatefulGpuSlot final : public StatefulSlot {
public:
  using Artifacts = std::vector<std::shared_ptr<const LoadedArtifact>>;

  /// `device` names it in errors. `allocate` gives `portBytes` of device memory.
  StatefulGpuSlot(Driver &driver, std::string device, const StatefulNetwork &network,
                  const Artifacts &artifacts, const WorkingMemory &memory,
                  FunctionRef<Buffer(int64_t)> allocate, int64_t peakBytes);

  /// Of the variables, and of the other inputs and outputs.
  static int64_t portBytes(const StatefulNetwork &network);

  void write(const std::string &variable, const Tensor &value) override;
  Tensor read(const std::string &variable) override;
  void run(size_t artifact, ExecutionContext &context) override;
  int64_t peakBytes() const override { return peakBytes_; }

private:
  struct Variable {
    Type type;
    Buffer buffer;

    void write(Stream &stream, const Tensor &value) const;
  };

  const Variable &find(const std::string &variable) const;
  void enqueueSteps(Execution &execution, bool marksTimes);
  void execute(size_t artifact, ExecutionContext &context);

  std::string device_;
  int64_t peakBytes_;
  Communicator *communicator_;
  bool hasFailed_ = false;
  std::map<std::string, Variable> variables_;
  std::vector<Execution> executions_;
  /// Each of these is destroyed before what it uses.
  std::unique_ptr<Stream> stream_;
  std::unique_ptr<Transfers> transfers_;
  /// One for each artifact, from its first run on.
  std::vector<std::function<void()>> recordings_;
};

} // namespace ingot::gpu
