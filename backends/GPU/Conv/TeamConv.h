#pragma once

#include "GPU/Conv/Tiling.h"

namespace ingot::gpu {

/// The kernel for a tiling with teams. A block stays on its multiprocessor and takes tile after
/// tile. Its copiers run ahead into the next tiles, and one team's epilogue hides behind the
/// next team's products.
Launch generateTeamConv(const ConvStep &step, const Tiling &tiling);

} // namespace ingot::gpu
