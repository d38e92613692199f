// How a decoded picture becomes one row of a network's input.
#pragma once

#include "Support/Random.h"
#include "TrainBench/Options.h"

namespace ingot {

/// What a network takes.
struct ImageForm {
  int64_t height = 0, width = 0, channels = 3;
  bool channelsLast = false;
  /// For evaluation a picture is made so much larger, and its centre is cut out.
  double evaluationZoom = 1;

  Shape shapeOf(int64_t batch) const {
    return channelsLast ? Shape{batch, height, width, channels}
                        : Shape{batch, channels, height, width};
  }
  int64_t size() const { return height * width * channels; }
};

// Pictures are RGB in u8[height,width,3]. A row has ImageNet's normalization.

void writeForEvaluation(const Tensor &picture, const ImageForm &form, std::span<float> row);
void writeForTraining(const Tensor &picture, const ImageForm &form, Augmentation augmentation,
                      Random &random, std::span<float> row);

} // namespace ingot
