#pragma once

#include "ingot/Tensor.h"

#include <array>

namespace ingot {

/// How a picture becomes a network's input. The steps happen in the order of the members.
struct Preprocessing {
  /// Resizes so that the short side has this length; 0 keeps the size. An image that the crop
  /// would not fit in is enlarged until it does.
  int64_t shortSide = 0;
  /// Crops the centre; 0 keeps the whole of that side.
  int64_t cropHeight = 0, cropWidth = 0;
  /// The range that pixel values 0 to 255 map onto.
  float low = 0, high = 255;
  /// In the units of that range, and indexed by output channel.
  std::array<float, 3> mean = {0, 0, 0}, stddev = {1, 1, 1};
  bool bgr = true;
  bool channelsLast = false;

  /// What torchvision's classifiers are evaluated with.
  static Preprocessing imagenet();
};

/// Turns RGB in u8[height,width,3] into f32[3,H,W], or f32[H,W,3] with `channelsLast`.
Tensor preprocess(const Tensor &image, const Preprocessing &options);

} // namespace ingot
