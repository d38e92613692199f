#include "TrainBench/Engine.h"

#include "Compiler/Compile.h"
#include "Support/Memory.h"
#include "Training/BatchSplit.h"

#include <cmath>
#include <sstream>

namespace ingot {
namespace {

Scores scoresIn(const Trainer::Tensors &outputs) {
  return {outputs.at("loss").toValues()[0], outputs.at("accuracy").toValues()[0]};
}

class TrainingEngine final : public Engine {
public:
  TrainingEngine(const Function &model, TrainingConfig config) {
    std::ostringstream plan;
    config.plan = &plan;
    portion.rows = trainer_.emplace(model, config).rows();
    description = plan.str();
  }

  Scores step(const StepInputs &inputs, double learningRate) override {
    return scoresIn(trainer_->step(inputs, learningRate));
  }
  std::vector<KernelTime> profile(const StepInputs &inputs) override {
    return trainer_->profileStep(inputs, 0);
  }
  int64_t peakDeviceBytes() const override { return trainer_->peakDeviceBytes(); }
  Trainer *trainer() override { return &*trainer_; }

private:
  std::optional<Trainer> trainer_;
};

Function withPrecision(Function model, PrecisionConfig precision) {
  if (precision.floatKind == ElemKind::F32)
    return model;
  for (const char *layer : {Network::lossLayer, Network::accuracyLayer})
    precision.keepOriginalPrecision.emplace_back(layer);
  return prepare(std::move(model), precision);
}

class ForwardEngine final : public Engine {
public:
  ForwardEngine(Function model, const TrainingConfig &config) {
    BatchSplit split = splitBatch(model, config);
    split.job.functions.push_back(
        withPrecision(std::move(model), config.compilation.precisionConfig));
    portion.rows = split.rows;
    description = runner_.emplace(std::move(split.job)).plan();
  }

  Scores step(const StepInputs &inputs, double) override {
    Scores means;
    for (const Trainer::Tensors &stage : inputs) {
      Scores scores = scoresIn(runner_->run(0, stage));
      means.loss += scores.loss / static_cast<double>(inputs.size());
      means.accuracy += scores.accuracy / static_cast<double>(inputs.size());
    }
    if (!std::isfinite(means.loss))
      fail(ErrorCode::InvalidArgument, "the loss is {}",
           std::isnan(means.loss) ? "NaN" : "infinite");
    return means;
  }
  std::vector<KernelTime> profile(const StepInputs &inputs) override {
    std::vector<KernelTime> times;
    runner_->run(0, inputs[0], &times);
    return times;
  }
  int64_t peakDeviceBytes() const override { return runner_->peakDeviceBytes(); }

private:
  std::optional<MeshRunner> runner_;
};

} // namespace

std::unique_ptr<Engine> makeEngine(const Network &network, const Plan &plan, TrainingConfig config,
                                   bool isForwardOnly) {
  config.devices = plan.devices;
  config.shares = plan.shares;
  config.stages = plan.stages;
  std::unique_ptr<Engine> engine;
  if (isForwardOnly)
    engine = std::make_unique<ForwardEngine>(network.withLoss(plan.stageSize()), config);
  else
    engine = std::make_unique<TrainingEngine>(network.withLoss(plan.stageSize()), config);
  engine->portion.stages = plan.stages;
  engine->portion.stageSize = plan.stageSize();
  trimHeap(); // The compiler's heap would otherwise stay resident beside the activations.
  return engine;
}

} // namespace ingot
