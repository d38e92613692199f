// Convolutions and matmuls by cuDNN and cuBLASLt.
#pragma once

#include "GPU/Conv/GpuConv.h"

#include <variant>

namespace ingot::gpu {

struct Declined {
  std::string reason;
};

/// The library's call, and a launch for an epilogue that the call cannot express. Whether the
/// library is there, and has an algorithm, shows only when a device loads the candidate.
std::variant<Candidate, Declined> proposeLibrary(const ConvStep &step, LibraryCall::Library library,
                                                 bool allowsTf32);

} // namespace ingot::gpu
