// The transforms of F(2x2, 3x3), from Lavin and Gray's "Fast Algorithms for Convolutional Neural
// Networks". A 2x2 square of outputs takes 16 multiplications for each input channel, not 36.
//
// The weights' transform has halves. Integers keep it doubled along each axis, and the sums are
// divided by four at the end, so they stay exact.
#pragma once

#include "CPU/Emitter.h"
#include "ingot/Tensor.h"

namespace ingot::cpu::winograd {

constexpr int squareSide = 2;
constexpr int windowSide = 4;
constexpr int points = windowSide * windowSide;

/// Canonical 3x3 weights, f32 or i8, as canonical 4x4 weights, f32 or i16.
Tensor transformWeights(const Tensor &weights);

/// From a 4x4 window to its 16 points, and from the 16 sums to a 2x2 square. All are row-major.
std::vector<Vec> transformInput(const std::vector<Vec> &window);
std::vector<Vec> transformSums(const std::vector<Vec> &sums);

} // namespace ingot::cpu::winograd
