#pragma once

#include "ingot/Builder.h"

namespace ingot::cpu {

/// Orders canonical weights as kernels read them: [panels, taps * words, width, word]. Each section
/// of outputs is padded with zeros to whole panels, and each tap's inputs to whole words.
Value packPanels(Builder &b, Value weights, int64_t sectionChannels, int64_t width, int64_t word);

} // namespace ingot::cpu
