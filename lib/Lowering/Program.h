#pragma once

#include "Lowering/Fusion.h"
#include "Runtime/Artifact.h"

#include <functional>

namespace ingot {

/// Kernel calls, in order, on buffers whose memory is planned.
struct Program {
  struct Buffer {
    /// The first value that it holds. Reshapes of that value share it.
    Value value;
    Location location;
  };
  struct Call {
    Group group;
    /// The buffers of the group's operands, then those of its results.
    std::vector<size_t> arguments;
    /// The backend's estimate, by which the parts of a split network are balanced.
    double seconds = 0;
  };

  /// Owns the nodes that the calls refer to.
  Function function;
  std::vector<Buffer> buffers;
  std::vector<Call> calls;
  int64_t temporaryBytes = 0;
};

using GroupingPolicy = std::function<std::vector<Group>(const Graph &)>;

/// `function` has no composites.
Program buildProgram(Function function, const GroupingPolicy &formGroups);

/// The value whose buffer `value` lies in.
Value storageOf(Value value);

std::vector<Port> portsOf(const std::vector<NamedValue> &values);

std::string toText(const Program &program);

/// Joins a program with one kernel for each of its calls.
Artifact assemble(const Program &program, std::span<const std::shared_ptr<const Kernel>> kernels);

} // namespace ingot
