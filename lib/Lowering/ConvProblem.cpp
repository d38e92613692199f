#include "Lowering/ConvProblem.h"

#include "Ops/Conv.h"
#include "Ops/ConvGradients.h"
#include "Support/Arithmetic.h"

#include <algorithm>

namespace ingot {

ConvProblem ConvProblem::of(const Node &node) {
  const Shape &x = node.operands[0].shape();
  const auto *gradient = node.as<ConvWeightsGradient>();
  const Shape &weights = (gradient ? node.result() : node.operands[1]).shape();
  const Shape &result = (gradient ? node.operands[1] : node.result()).shape();
  Conv differentiated = gradient ? Conv(gradient->window, gradient->groups) : Conv();
  ConvProblem problem{.kind = node.operands[0].kind()};
  if (const auto *conv = gradient ? &differentiated : node.as<Conv>()) {
    problem.groups = conv->groups;
    bool isPointwise = product(spatialPart(weights)) == 1 &&
                       spatialPart(x) == spatialPart(result) && product(conv->window.strides) == 1;
    if (!isPointwise) {
      problem.images = x[0];
      problem.input = spatialPart(x);
      problem.output = spatialPart(result);
      problem.size = spatialPart(weights);
      problem.window = conv->window;
      problem.padValue = conv->padValue;
    } else {
      problem.input = problem.output = {product(x) / x.back()};
    }
  } else {
    problem.weightsPerImage = weights.size() > 2;
    problem.images = product(std::span(weights).first(weights.size() - 2));
    problem.input = problem.output = {product(x) / x.back() / problem.images};
  }
  problem.inputsPerGroup = x.back() / problem.groups;
  problem.outputsPerGroup = result.back() / problem.groups;
  return problem;
}

int64_t ConvProblem::taps() const { return product(size); }

int64_t ConvProblem::pixelsPerImage() const { return product(output); }

bool ConvProblem::isPadded() const {
  return std::ranges::max(window.padsBefore) > 0 || std::ranges::max(window.padsAfter) > 0;
}

bool ConvProblem::isPointwise() const {
  return taps() == 1 && input == output && product(window.strides) == 1 && !isPadded();
}

} // namespace ingot
