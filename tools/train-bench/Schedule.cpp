#include "TrainBench/Schedule.h"

#include "Support/Arithmetic.h"

#include <cmath>
#include <numbers>

namespace ingot {

double Schedule::rateAt(int64_t step, int64_t steps) const {
  auto ratio = [](int64_t part, int64_t whole) {
    return static_cast<double>(part) / static_cast<double>(whole);
  };
  if (step < warmupSteps)
    return peak * ratio(step + 1, warmupSteps);
  if (kind == Kind::Step)
    return peak * std::pow(decayRate, step / decaySteps.value_or(ceilDiv(steps, 3)));
  if (kind == Kind::Cosine)
    return peak *
           (1 + std::cos(std::numbers::pi * ratio(step - warmupSteps, steps - warmupSteps))) / 2;
  return peak;
}

} // namespace ingot
