#pragma once

#include "ingot/HostManager.h"

namespace ingot {

/// How a Function that is written for one device is spread over a grid of them.
struct MeshConfig {
  /// The grid's axes and their sizes, such as "b1:4,b2:2". Empty: one device.
  std::string shape;
  /// The axis that splits each dimension, such as "nx:b1,tny:b1". Other dimensions are whole.
  std::string layout;
  /// The names of the dimensions of inputs, outputs and named values. An input or an output that is
  /// not listed is whole on every device.
  std::map<std::string, std::vector<std::string>> dimensions;

  /// This process's. Empty: CPU devices, one in each rank or else all of the mesh.
  std::vector<DeviceConfig> devices;
  /// Adds the devices of the MPI job's other ranks, which must make the same calls.
  bool usesMpi = false;
  /// An all-to-all is cut into so many chunks, which travel while others are computed. 1: it is
  /// not cut. 0: by its size.
  unsigned exchangeChunks = 0;
  CompilationContext compilation;
};

/// What one run takes of a device.
struct MeshCost {
  /// Its parts of the inputs and outputs, its constants and its temporaries. On the host, an input
  /// and an output that may share their memory count once.
  int64_t memoryBytes = 0;
  /// One that is cut into chunks counts once.
  int64_t allToAlls = 0;
  /// Each leaves the devices along an axis of the mesh with the same elements.
  int64_t allGathers = 0;
  /// To other devices, in both.
  int64_t bytesSent = 0;
};

/// For each device of the mesh, which need not exist, and whose tensors need not fit this machine.
/// They are taken to be like the first of `config.devices`.
std::vector<MeshCost> planMesh(const Function &function, const MeshConfig &config);

/// Compiles a Function for this process's devices of a mesh. Each is given, and returns, only its
/// own part of a tensor. One thread at a time may use it.
class MeshProgram {
public:
  MeshProgram(const Function &function, const MeshConfig &config);
  MeshProgram(MeshProgram &&) noexcept;
  MeshProgram &operator=(MeshProgram &&) noexcept;
  ~MeshProgram();

  /// This process's.
  size_t deviceCount() const;

  struct Part {
    /// The index of its first element in the whole tensor.
    Shape first;
    Type type;
  };
  /// Of an input or an output.
  Part partOf(const std::string &name, size_t device) const;

  /// Takes a context for each device, with its parts of the inputs. An output that a context holds
  /// already is written in place, and the others are added. An output with the name and the type of
  /// an input may be given that input's tensor.
  void run(std::span<ExecutionContext> contexts);

  /// The bytes that a device has sent to others in all-to-alls and all-gathers so far.
  int64_t bytesSent(size_t device) const;

private:
  struct State;
  std::unique_ptr<State> state_;
};

} // namespace ingot
