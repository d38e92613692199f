#include "Training/Optimizers.h"

#include "Ops/Formulas.h"

#include <cmath>

namespace ingot {
namespace {

// Each gives what is subtracted from the parameter.

Value adagrad(const Descent &d) {
  constexpr double epsilon = 1e-10;
  Value squares = d.advance("sum", [&](Value sum) { return sum + d.gradient * d.gradient; });
  return d.learningRate * (d.gradient / (sqrt(squares) + epsilon));
}

Value sgd(const Descent &d, double momentum) {
  if (momentum == 0)
    return d.learningRate * d.gradient;
  return d.learningRate *
         d.advance("momentum_buffer", [&](Value buffer) { return buffer * momentum + d.gradient; });
}

Value adam(const Descent &d) {
  constexpr double beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8;
  // 1 - beta^t: the weight that an average which began at zero has gathered.
  auto weight = [&](double beta) {
    return -expm1((cast(d.step, d.gradient.kind()) + 1) * std::log(beta));
  };
  auto average = [&](std::string_view name, double beta, Value x) {
    return d.advance(name, [&](Value old) { return old + (x - old) * (1 - beta); });
  };
  Value rate = d.learningRate / weight(beta1);
  Value correction = 1 / sqrt(weight(beta2));
  Value mean = average("exp_avg", beta1, d.gradient);
  Value meanSquare = average("exp_avg_sq", beta2, d.gradient * d.gradient);
  return rate * (mean / (sqrt(meanSquare) * correction + epsilon));
}

} // namespace

Value updatedParameter(const TrainingConfig &config, Descent descent) {
  descent.learningRate = cast(descent.learningRate, descent.parameter.kind());
  if (config.weightDecay != 0)
    descent.gradient = descent.gradient + descent.parameter * config.weightDecay;
  switch (config.optimizer) {
  case Optimizer::Adagrad:
    return descent.parameter - adagrad(descent);
  case Optimizer::Sgd:
    return descent.parameter - sgd(descent, config.momentum);
  case Optimizer::Adam:
    return descent.parameter - adam(descent);
  }
  fail(ErrorCode::InvalidArgument, "there is no optimizer {}", static_cast<int>(config.optimizer));
}

void checkOptimizer(const TrainingConfig &config) {
  for (auto [name, number] :
       {std::pair("momentum", config.momentum), std::pair("weight decay", config.weightDecay)})
    if (!std::isfinite(number) || number < 0)
      fail(ErrorCode::InvalidArgument, "the {} must be a number from 0 up, not {}", name, number);
}

} // namespace ingot
