#pragma once

#include "ingot/Builder.h"

namespace ingot::cpu {

/// Orders canonical weights as kernels read them: [panels, taps * words, width, word]. Each section
/// of outputs is padded with zeros to whole panels, and each tap's inputs to whole words.
Value packPanels(Builder &b, Value weights, int64_t sectionChannels, int64_t width, int64_t word);

/// The widest panel, up to `most`, that leaves nothing of `number` over.
int64_t largestDivisor(int64_t number, int64_t most);

} // namespace ingot::cpu
