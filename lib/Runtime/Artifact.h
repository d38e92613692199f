#pragma once

#include "ingot/Signature.h"
#include "ingot/Tensor.h"

namespace ingot {

class ThreadPool;

/// Where a buffer lies at run time.
struct Location {
  enum class Area : uint8_t { Constant, Input, Output, Temporary };
  Area area;
  /// The byte offset of a temporary, or the index of a constant, input or output.
  int64_t position;
};

/// A step's code, in the form that its backend's devices take.
class Kernel {
public:
  virtual ~Kernel() = default;
  /// Whose code this is, such as "generated".
  virtual std::string_view provider() const = 0;
  /// Its algorithm, where there is a choice.
  virtual std::string_view method() const { return {}; }
};

/// Code that runs in this process. Several threads may run it at once, on different buffers.
class HostKernel : public Kernel {
public:
  virtual void run(std::span<void *const> arguments, ThreadPool &pool) const = 0;
};

/// What a backend compiles a function to: all that a device needs, and nothing of the graph.
struct Artifact {
  struct Step {
    std::string layer;
    std::string operators;
    int64_t operations;
    ElemKind operandKind;
    int64_t bytes;
    std::vector<Location> arguments;
    std::shared_ptr<const Kernel> kernel;
  };

  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Tensor> constants;
  int64_t temporaryBytes = 0;
  std::vector<Step> steps;
};

} // namespace ingot
