// The flags of the tools that run on a mesh, where each rank has devices of its own.
#pragma once

#include "Common/ModelOptions.h"

namespace ingot {

/// Those that partition or quantize, or that choose devices in another way. Call it before the
/// command line is parsed.
void removeFlagsForInference();

/// --device_num.
std::optional<int> givenDeviceCount();

/// Reads the shared flags, and gives this rank `count` devices of the first backend. Without a
/// count that is one, or every GPU if `isAutomatic`.
ModelOptions readFlagsOfRank(std::optional<int> count, bool isAutomatic = false);

} // namespace ingot
