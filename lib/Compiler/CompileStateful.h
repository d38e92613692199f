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

} // namespace ingot
