#pragma once

#include "Compiler/CompileStateful.h"

namespace ingot {

/// Functions that are written for one device, and run on a mesh.
struct MeshJob {
  /// Of primitives or composites.
  std::vector<Function> functions;
  std::vector<Port> variables;
  Mesh mesh;
  MeshLayouts layouts;
  /// This process's.
  std::vector<DeviceConfig> devices;
  bool usesMpi = false;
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

  int64_t peakDeviceBytes() const;
  /// Lines for the user: each device's share and memory, and the collectives.
  const std::string &plan() const;

private:
  struct State;
  std::unique_ptr<State> state_;
};

} // namespace ingot
