#include "Ops/ConvGradients.h"

#include "Ops/Arrays.h"
#include "Ops/ConvTranspose.h"
#include "Support/Arithmetic.h"
#include "Support/ThreadPool.h"
#include "Tensor/Elements.h"

namespace ingot {

Attributes ConvWeightsGradient::attributes() {
  Attributes all = attributesOf(window);
  all.insert(all.begin(), {"size", &size});
  all.push_back({"groups", &groups});
  return all;
}

Types ConvWeightsGradient::infer(const Types &operands) const {
  const Type &x = operands[0];
  const Type &gradient = operands[1];
  requireFloat(x);
  require(x.rank() >= 3 && gradient.rank() == x.rank(), "needs [batch, spatial..., channels]");
  int64_t channels = x.shape().back();
  int64_t outputs = gradient.shape().back();
  require(groups > 0 && channels % groups == 0 && outputs % groups == 0,
          "the channels do not divide into {} groups", groups);
  Type convolved = x.withShape(windowedShape(x, size, window, outputs));
  require(gradient == convolved, "needs a gradient of {}", convolved);
  Shape shape = size;
  shape.insert(shape.begin(), outputs);
  shape.push_back(channels / groups);
  return {x.withShape(shape)};
}

void ConvWeightsGradient::evaluate(std::span<const Tensor> operands,
                                   std::span<Tensor> results) const {
  std::vector<double> x = operands[0].toValues();
  std::vector<double> gradient = operands[1].toValues();
  int64_t channels = operands[0].shape().back();
  int64_t outputs = operands[1].shape().back();
  int64_t inputs = channels / groups;
  int64_t depth = product(size) * inputs;
  std::vector<Index> windows;
  for (int64_t pixel = 0; pixel * outputs < operands[1].size(); ++pixel)
    windows.push_back(
        pixelsUnderWindow(operands[0].shape(), size, window, operands[1].shape(), pixel));

  parallelFor(outputs, [&](int64_t output) {
    int64_t firstInput = output / (outputs / groups) * inputs;
    std::vector<double> sums(depth);
    for (int64_t pixel = 0; const Index &sources : windows) {
      double factor = gradient[pixel++ * outputs + output];
      for (int64_t tap = 0; tap < std::ssize(sources); ++tap)
        for (int64_t input = 0; sources[tap] != inPadding && input < inputs; ++input)
          sums[tap * inputs + input] += factor * x[sources[tap] * channels + firstInput + input];
    }
    writeElements<double>(results[0], output * depth, sums);
  });
}

int64_t ConvWeightsGradient::countOperations(const Node &node) const {
  const Type &gradient = node.operands[1].type();
  return 2 * gradient.size() * product(size) * node.result().shape().back();
}

Value ConvWeightsGradient::asConv(Value x, Value gradient) const {
  auto swapEnds = [](Value value) { return moveAxis(moveAxis(value, 0, -1), -2, 0); };
  // [inputs of a group, spatial..., groups * images]
  Shape shape = x.shape();
  shape.back() = groups;
  shape.push_back(extent(x, -1) / groups);
  Value images = swapEnds(reshape(x, shape));
  Window swapped{.strides = window.dilations, .dilations = window.strides};
  for (int64_t axis = 0; axis < std::ssize(size); ++axis) { // A stride may leave pixels over.
    int64_t used = (size[axis] - 1) * window.dilations[axis] +
                   (extent(gradient, axis + 1) - 1) * window.strides[axis] + 1;
    int64_t before = window.padsBefore[axis];
    padOrCut(images, swapped, before, used - before - extent(x, axis + 1));
  }
  shape = images.shape();
  shape.pop_back();
  shape.back() = groups * extent(x, 0);
  return swapEnds(builderOf(x).conv(reshape(images, shape), swapEnds(gradient), swapped, groups));
}

} // namespace ingot
