#pragma once

#include "Compiler/CompileStateful.h"
#include "Transforms/Shard.h"

namespace ingot {

/// Functions that are written for one device, and run on a mesh.
struct MeshJob {
  /// Of primitives or composites.
  std::vector<Function> functions;
  std::vector<Port> variables;
  Mesh mesh;
  MeshLayouts layouts;
  ShardOptions sharding;
  /// This process's.
  std::vector<DeviceConfig> devices;
  bool usesMpi = false;
  /// Allows only `runParts`, for which the parts of a process need not make up a box.
  bool runsOnParts = false;
  MemoryOptions memory;
  /// The functions keep their precision, whatever this says.
  CompilationContext compilation;
};

/// Shards and compiles a job, and runs it with a thread for each of this process's devices. Under
/// MPI, a split tensor that comes or goes is this process's part of it.
class MeshRunner {
public:
  using Tensors = std::map<std::string, Tensor>;

  explicit MeshRunner(MeshJob job);
  MeshRunner(const MeshRunner &) = delete;
  MeshRunner &operator=(const MeshRunner &) = delete;
  ~MeshRunner();

  void write(const std::string &variable, const Tensor &value);
  Tensor read(const std::string &variable) const;
  /// Returns the outputs that are no variables. `kernelTimes` receives the first device's.
  Tensors run(size_t function, const Tensors &inputs,
              std::vector<KernelTime> *kernelTimes = nullptr);
  /// Takes a context for each of this process's devices, with its own parts of all those ports.
  void runParts(size_t function, std::span<ExecutionContext> contexts);
  /// For a rank that cannot join a run. The others then throw, and do not wait for it.
  void abandonOtherRanks();

  Mesh::Stretch ownDevices() const;
  /// By one of this process's devices, in exchanges.
  int64_t bytesSent(size_t device) const;
  int64_t peakDeviceBytes() const;
  /// Lines for the user: each device's share and memory, and the collectives.
  const std::string &plan() const;

private:
  struct State;
  std::unique_ptr<State> state_;
};

} // namespace ingot
