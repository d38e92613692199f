#pragma once

#include "Ops/Arrays.h"
#include "Ops/ConvGradients.h"
#include "Testing/Networks.h"
#include "ingot/Training.h"

namespace ingot::gpu {

/// The gradient of `weights`, from the inputs "x" and "gradient".
inline Function weightsGradient(ElemKind kind, const Shape &x, const Shape &weights,
                                Window window) {
  Function function("gradient");
  Builder b(function);
  Value input = b.input("x", {kind, x});
  window = withDefaults(window, input.type());
  Shape size = spatialPart(weights);
  Value gradient =
      b.input("gradient", {kind, windowedShape(input.type(), size, window, weights[0])});
  b.output("y", b.graph().apply(ConvWeightsGradient(size, window, x.back() / weights.back()),
                                {input, gradient}));
  return function;
}

/// Of three steps on seeded inputs. `kernels` receives those of a fourth.
inline std::vector<double> lossesOf(const Function &model, const TrainingConfig &config,
                                    std::vector<KernelTime> *kernels = nullptr) {
  constexpr double learningRate = 0.1;
  Random random(7);
  Tensors batch = randomInputs(random, model);
  if (auto labels = batch.find("labels"); labels != batch.end()) {
    std::vector<double> classes(labels->second.size());
    for (double &label : classes)
      label = static_cast<double>(random.integer(0, 3));
    labels->second = Tensor::fromValues(labels->second.type(), classes);
  }
  std::vector<Tensors> stages(config.stages, batch);
  Trainer trainer(model, config);
  std::vector<double> losses(3);
  for (double &loss : losses)
    loss = trainer.step(stages, learningRate).at("loss").toValues()[0];
  if (kernels)
    *kernels = trainer.profileStep(stages, learningRate);
  return losses;
}

} // namespace ingot::gpu
