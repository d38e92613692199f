// Resizing one axis. Which elements each result reads, and their weights, are constants.
#pragma once

#include "Onnx/Operators/Interpolation.h"

namespace ingot::onnx {

/// How a position in the result maps to one in the input.
enum class Coordinates {
  HalfPixel,
  HalfPixelSymmetric,
  PytorchHalfPixel,
  TensorFlowHalfPixel,
  AlignCorners,
  Asymmetric,
  Crop,
};

/// `AsBeforeOpset11` is `Floor` when enlarging and `Ceil` when shrinking.
enum class Rounding { HalfDown, HalfUp, Floor, Ceil, AsBeforeOpset11 };

struct Resampling {
  Filter filter = Filter::Nearest;
  Coordinates coordinates = Coordinates::Asymmetric;
  Rounding rounding = Rounding::AsBeforeOpset11;
  double cubicCoefficient = usualCubicCoefficient;
  bool antialias = false;
  bool excludeOutside = false;
  double extrapolation = 0;
};

/// A fraction, so that a position that lies exactly between two elements is computed exactly.
struct Scale {
  double numerator = 1;
  double denominator = 1;

  double times(double x) const { return x * numerator / denominator; }
  double divide(double x) const { return x * denominator / numerator; }
};

struct ResizedAxis {
  int64_t input;
  int64_t output;
  Scale scale;
  /// For `Coordinates::Crop`, as fractions of the input.
  double cropStart = 0;
  double cropEnd = 1;
};

/// Neither `resized.input` nor `resized.output` is 0.
Value resampleAxis(Value x, int64_t axis, const ResizedAxis &resized, const Resampling &how);

} // namespace ingot::onnx
