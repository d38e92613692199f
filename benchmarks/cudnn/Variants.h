// The ways in which cuDNN can run a layer, and the choice of the fastest.
#pragma once

#include "Runtime/Gpu/CuDnn.h"
#include "cudnn/Cuda.h"

#include <functional>

namespace ingot::baseline {

using gpu::cudnn::Operand;
using gpu::cudnn::Pointers;

struct Variant {
  /// How the layer is put to cuDNN.
  std::string form;
  int64_t workspaceBytes = 0;
  std::function<void(Pointers, void *workspace, cudaStream_t)> run;
};

/// A square window on square, channels-last images.
struct Geometry {
  ElemKind kind;
  int64_t images, side, channels;
  int64_t window, stride, padding;

  int64_t resultSide() const { return (side + 2 * padding - window) / stride + 1; }
  Shape xShape() const { return {images, side, side, channels}; }
  Shape resultShape(int64_t outputs) const { return {images, resultSide(), resultSide(), outputs}; }
};

/// With a bias.
struct Convolution : Geometry {
  int64_t outputs;
  ElemKind resultKind;
  /// In int8, of the sums. Each of the layer's `Scales` has this value too.
  float scale = 1;
  bool hasResidual = false;
  bool hasRelu = true;
};

struct Pool : Geometry {
  bool isAverage;
};

/// These throw if cuDNN has no variant. Threads may call them at once.
std::vector<Variant> variantsOf(const Convolution &convolution);
std::vector<Variant> variantsOf(const Pool &pool);

/// The most channels that a stem's input is padded to. Its weights need room for them.
constexpr int64_t widestStem = 16;
/// For an input in f32 with its channels first, which is multiplied by `inputScale`.
std::vector<Variant> stemVariantsOf(const Convolution &stem, float inputScale);

struct Choice {
  Variant variant;
  double milliseconds;
  /// How many variants ran.
  int contenders;
};

/// Times each of them as a CUDA graph of `repeats` runs.
Choice chooseFastest(std::span<const Variant> variants, const Pointers &pointers, int repeats);

} // namespace ingot::baseline
