// The methods for a ConvWeightsGradient. In their layers, `weights` is the gradient of the Conv's
// result, and `problem` is that Conv's.
#pragma once

#include "CPU/Conv/Layer.h"

namespace ingot::cpu {

/// Sums outer products in register tiles. It takes every layer.
void proposeDirectGradient(const Layer &layer, Candidates &candidates);

/// Transforms both operands, sums the products of each point over all patches, and transforms back.
void proposeWinogradGradient(const Layer &layer, Candidates &candidates);

/// For groups so narrow that several share a vector.
void proposeDepthwiseGradient(const Layer &layer, Candidates &candidates);

/// The direct method in AMX's tiles.
void proposeAmxGradient(const Layer &layer, Candidates &candidates);

} // namespace ingot::cpu
