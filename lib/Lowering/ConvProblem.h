#pragma once

#include "Ops/Window.h"

namespace ingot {

/// A convolution's shape, as kernels see it. A matmul is one too: its rows are pixels on a line.
struct ConvProblem {
  /// Of the input. Integer weights are i8.
  ElemKind kind;
  int64_t images = 1;
  /// Spatial extents. A "row" is one position on the first of these axes.
  Shape input = {1}, output = {1}, size = {1};
  Window window = {{1}, {0}, {0}, {1}};
  int64_t groups = 1;
  int64_t inputsPerGroup = 0;
  int64_t outputsPerGroup = 0;
  int64_t padValue = 0;
  /// Whether each image has its own weights, as in a batched matmul.
  bool weightsPerImage = false;

  /// For a Conv or a MatMul node, or the Conv that a ConvWeightsGradient belongs to.
  static ConvProblem of(const Node &node);

  bool isInteger() const { return kind == ElemKind::U8; }
  /// The kind in which products are summed.
  ElemKind sumKind() const { return isInteger() ? ElemKind::I32 : arithmeticKind(kind); }
  int64_t inputChannels() const { return groups * inputsPerGroup; }
  int64_t outputChannels() const { return groups * outputsPerGroup; }
  int64_t taps() const;
  int64_t pixelsPerImage() const;
  int64_t pixelsPerRow() const { return pixelsPerImage() / output[0]; }
  bool isPadded() const;
  /// Whether each result reads just the pixel of its own number.
  bool isPointwise() const;
};

} // namespace ingot
