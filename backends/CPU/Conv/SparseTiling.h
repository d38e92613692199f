#pragma once

#include "CPU/Target.h"
#include "Lowering/ConvProblem.h"
#include "Support/Arithmetic.h"

namespace ingot::cpu {

/// How a layer with sparse weights is cut. Vectors run along pixels, so that each nonzero weight
/// multiplies whole vectors. A task has one strip of pixels and one section of outputs. It takes
/// the inputs in slabs that fit the level-1 cache, and for each slab the outputs in bundles whose
/// sums fit the registers.
struct SparseTiling {
  static constexpr int mostVectors = 8;

  /// A strip is `vectors` wide.
  SparseTiling(const ConvProblem &problem, const Target &target, double density, int vectors);

  /// Pixels are counted across the batch.
  int64_t pixels, inputs, outputs;
  double density;
  int lanes;
  int vectors;
  int64_t bundleChannels;
  /// Both are multiples of `lanes`.
  int64_t slabChannels, sectionChannels;

  int64_t stripPixels() const { return int64_t{vectors} * lanes; }
  int64_t vectorBytes() const { return lanes * byteSize(ElemKind::F32); }
  /// Of one channel of a strip, in a slab or among the sums.
  int64_t channelBytes() const { return vectors * vectorBytes(); }
  int64_t strips() const { return ceilDiv(pixels, stripPixels()); }
  int64_t slabs() const { return ceilDiv(inputs, slabChannels); }
  int64_t sections() const { return ceilDiv(outputs, sectionChannels); }
  int64_t bundlesPerSlab() const { return sectionChannels / bundleChannels; }

  double cycles() const;
};

} // namespace ingot::cpu
