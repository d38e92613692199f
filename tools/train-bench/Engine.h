#pragma once

#include "TrainBench/Feed.h"
#include "TrainBench/Plan.h"

namespace ingot {

/// Over one global batch.
struct Scores {
  double loss = 0, accuracy = 0;
};

/// A network on its devices, which trains or, with --forward_only, only infers.
class Engine {
public:
  virtual ~Engine() = default;

  virtual Scores step(const StepInputs &inputs, double learningRate) = 0;
  /// Takes one more step.
  virtual std::vector<KernelTime> profile(const StepInputs &inputs) = 0;
  virtual int64_t peakDeviceBytes() const = 0;
  /// Null if it does not train.
  virtual Trainer *trainer() { return nullptr; }

  Portion portion;
  /// Lines about the devices, their memory and the collectives.
  std::string description;
};

std::unique_ptr<Engine> makeEngine(const Network &network, const Plan &plan, TrainingConfig config,
                                   bool isForwardOnly);

} // namespace ingot
