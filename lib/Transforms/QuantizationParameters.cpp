#include "Transforms/QuantizationParameters.h"

#include "Support/Errors.h"
#include "Tensor/Indexing.h"
#include "Transforms/Clipping.h"

#include <algorithm>
#include <cmath>

namespace ingot {
namespace {

/// The scale that spreads `extent` over `steps`. Any scale is exact for an extent of zero. The
/// floor keeps the product of two scales from being a denormal, which kernels flush.
float scaleFor(double extent, int steps) {
  return extent == 0 ? 1 : static_cast<float>(std::max(extent / steps, 0x1p-60));
}

float symmetricScale(double magnitude, QuantizationSchema schema) {
  float scale = scaleFor(magnitude, 127);
  return schema == QuantizationSchema::SymmetricWithPower2Scale
             ? static_cast<float>(std::exp2(std::ceil(std::log2(double{scale}))))
             : scale;
}

/// Rounds a small number to nearest even. Unlike std::nearbyint, it vectorizes on any processor.
float roundSmall(float x) {
  constexpr float fractionless = 0x1.8p23F;
  return x + fractionless - fractionless;
}

} // namespace

ActivationParameters chooseParameters(const Distribution &distribution, QuantizationSchema schema,
                                      Calibration calibration) {
  double limit = clippingThreshold(distribution, calibration);
  double min = std::max<double>(distribution.min, -limit);
  double max = std::min<double>(distribution.max, limit);
  if (schema != QuantizationSchema::Asymmetric &&
      (schema != QuantizationSchema::SymmetricWithUint8 || min < 0))
    return {symmetricScale(std::max(-min, max), schema), 128};
  float scale = scaleFor(max - min, 255);
  return {scale, static_cast<int>(std::clamp(std::nearbyint(-min / scale), 0.0, 255.0))};
}

QuantizedWeights quantizeWeights(const Tensor &weights, size_t channelAxis,
                                 QuantizationSchema schema) {
  int64_t channels = weights.shape()[channelAxis];
  int64_t runLength = stridesOf(weights.shape())[channelAxis];
  Shape scalesShape(weights.shape().size(), 1);
  scalesShape[channelAxis] = channels;
  QuantizedWeights result = {Tensor(weights.type().withKind(ElemKind::I8)),
                             Tensor({ElemKind::F32, scalesShape})};
  std::span<const float> source = weights.elements<float>();
  std::span<float> scales = result.scales.elements<float>();
  auto forEachRun = [&](auto visit) {
    for (int64_t run = 0; run * runLength < weights.size(); ++run)
      visit(run * runLength, source.subspan(run * runLength, runLength), scales[run % channels]);
  };

  forEachRun([](int64_t, std::span<const float> run, float &largest) {
    for (float weight : run) {
      if (!std::isfinite(weight))
        fail(ErrorCode::InvalidArgument, "a weight is {}, which cannot be quantized", weight);
      largest = std::max(largest, std::abs(weight));
    }
  });
  for (float &scale : scales)
    scale = symmetricScale(scale, schema);
  int8_t *values = result.values.elements<int8_t>().data();
  forEachRun([&](int64_t first, std::span<const float> run, float scale) {
    std::ranges::transform(run, values + first, [scale](float weight) {
      return static_cast<int8_t>(roundSmall(weight / scale));
    });
  });
  return result;
}

} // namespace ingot
