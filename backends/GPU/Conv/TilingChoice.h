#pragma once

#include "GPU/Conv/Tiling.h"

namespace ingot::gpu {

/// The tilings that suit the layer, the most promising first. None if its channels are no whole
/// chunks, or its window is huge.
std::vector<Tiling> tilingsFor(const ConvStep &step);

} // namespace ingot::gpu
