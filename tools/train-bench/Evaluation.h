#pragma once

#include "TrainBench/ImageFolder.h"
#include "TrainBench/Network.h"

namespace ingot {

/// Means over the images that could be read.
struct Evaluation {
  int64_t images = 0;
  double loss = 0, top1 = 0, top5 = 0;
};

/// `classifier` is one of `network.withLogits`. The ranks share the images, and all get the result.
Evaluation evaluate(Function classifier, const Network &network, const ImageFolder &folder,
                    const RunOptions &options);

} // namespace ingot
