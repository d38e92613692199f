// The inputs of each step. An image depends on the seed, the step and its position in the global
// batch, and never on how that batch is spread over ranks, devices and stages.
#pragma once

#include "TrainBench/ImageFolder.h"
#include "TrainBench/Network.h"

namespace ingot {

/// One for each stage.
using StepInputs = std::vector<Trainer::Tensors>;

/// The part of a global batch that this rank makes: `rows` of each stage.
struct Portion {
  int64_t stages = 1;
  int64_t stageSize = 0;
  Trainer::Rows rows;
};

class Feed {
public:
  virtual ~Feed() = default;
  virtual StepInputs next() = 0;
};

/// Repeats one batch of noise with random labels, so it takes no time.
std::unique_ptr<Feed> syntheticFeed(const Network &network, const Portion &portion, uint64_t seed);

/// Goes round `folder` in a new order for each epoch, and reads one step ahead in the background.
std::unique_ptr<Feed> folderFeed(const Network &network, const Portion &portion,
                                 const ImageFolder &folder, const RunOptions &options,
                                 int64_t firstStep);

} // namespace ingot
