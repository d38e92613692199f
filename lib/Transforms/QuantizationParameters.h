// Choosing scales and zero points.
#pragma once

#include "Transforms/Profile.h"

namespace ingot {

/// For a tensor that is stored as u8.
struct ActivationParameters {
  float scale;
  int zeroPoint;
};

ActivationParameters chooseParameters(const Distribution &distribution,
                                      QuantizationSchema schema = {}, Calibration calibration = {});

struct QuantizedWeights {
  /// i8, from -127 to 127, with the zero point 0.
  Tensor values;
  /// f32, one for each channel, shaped to broadcast against `values`.
  Tensor scales;
};

/// Throws if a weight is NaN or infinite.
QuantizedWeights quantizeWeights(const Tensor &weights, size_t channelAxis,
                                 QuantizationSchema schema = {});

} // namespace ingot
