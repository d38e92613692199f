#pragma once

#include <string_view>

namespace ingot {

/// The other backends run in the host's memory.
inline bool isGpuBackend(std::string_view name) { return name == "CUDA" || name == "OpenCL"; }

} // namespace ingot
