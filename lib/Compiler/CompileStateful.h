#pragma once

#include "Lowering/Backend.h"
#include "Runtime/Device.h"

namespace ingot {

struct MemoryOptions {
  /// Recomputes and swaps what would not fit.
  bool fits = false;
  double pagingFactor = 1;
};

struct CompiledStateful {
  /// Without its communicator and its pool.
  StatefulNetwork network;
  /// Lines for the user: the memory that it needs, and what fitting it costs.
  std::string plan;
};

/// Compiles one device's functions, which may hold collectives. An output that is named after one
/// of `variables` is its next value. Throws OutOfMemory, with the least that would do, if they
/// cannot fit the device.
CompiledStateful compileStateful(std::vector<Function> functions, std::vector<Port> variables,
                                 const Device &device, const MemoryOptions &memory,
                                 const CompilationContext &context);

/// The memory that a function takes on a device of the backend, with its inputs and outputs. It
/// generates no code, and takes none of that memory.
int64_t plannedBytes(Function function, const std::string &backendName,
                     const CompilationContext &context);

} // namespace ingot
