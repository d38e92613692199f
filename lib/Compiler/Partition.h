// Splits a function across devices. docs/partitioning.md has the rules.
#pragma once

#include "Lowering/Backend.h"
#include "Runtime/Placement.h"

namespace ingot {

struct Partition {
  Signature signature;
  std::vector<Part> parts;
  /// An estimate for each part.
  std::vector<double> seconds;
};

using BackendFor = std::function<std::unique_ptr<Backend>(const std::string &name)>;

/// Plans for the memory that is free now, and compiles the parts. Throws OutOfMemory, with what is
/// needed and what is free, if nothing fits.
/// It leaves `gpuScratchBytes` free for each slot on a GPU.
Partition partition(Function function, const Devices &devices, const CompilationContext &context,
                    const BackendFor &backendFor, int64_t gpuScratchBytes = 0);

/// Then each slot has a copy of its part's inputs and outputs, and cut tensors stay on the host.
bool hasOwnMemory(const Device &device);
int64_t bytesOf(const Signature &signature);

} // namespace ingot
