// Profiles refer to the names given here, so they must not change.
#include "Models/ResNet.h"

#include "ingot/Builder.h"

#include <fmt/core.h>

#include <cmath>

namespace ingot {
namespace {

// The seeded scales of BatchNorm. He-scaled weights keep the signal's size through a convolution
// and a ReLU; these keep it through the sums of a hundred layers too.
constexpr float plainGain = 1.0F;
constexpr float branchGain = 0.25F;
constexpr float shortcutGain = 0.7F;

struct Filter {
  int64_t outputs;
  int64_t size = 1;
  int64_t stride = 1;
  int64_t groups = 1;
};

class ResNetBuilder {
public:
  ResNetBuilder(const ResNet &net, Function &function, Parameters &parameters)
      : net_(net), b_(function), parameters_(parameters) {}

  void build(const Shape &inputShape, Head head) {
    Value x = b_.transpose(b_.input("input", {ElemKind::F32, inputShape}), {0, 2, 3, 1});
    x = relu("relu", batchNorm("bn1", conv("conv1", x, {.outputs = 64, .size = 7, .stride = 2})));
    x = b_.name("maxpool", b_.maxPool(x, {3, 3}, {.strides = {2, 2}, .padsBefore = {1, 1}}));
    for (int stage = 0; stage < 4; ++stage)
      for (int index = 0; index < net_.blocks[stage]; ++index)
        x = block(fmt::format("layer{}.{}", stage + 1, index), x, 64 << stage,
                  stage > 0 && index == 0 ? 2 : 1);
    if (head != Head::Features)
      x = b_.name("avgpool", b_.mean(x, {1, 2}, head != Head::Classifier));
    b_.output("output", head == Head::Classifier ? classifier(x) : b_.transpose(x, {0, 3, 1, 2}));
  }

private:
  Value block(const std::string &name, Value x, int64_t planes, int64_t stride) {
    int64_t width = planes * net_.groupWidth / 64 * net_.groups;
    std::vector<Filter> filters = {{planes, 3, stride}, {planes, 3}};
    if (net_.hasBottlenecks)
      filters = {{width}, {width, 3, stride, net_.groups}, {4 * planes}};

    Value shortcut = x;
    if (int64_t outputs = filters.back().outputs; stride != 1 || outputs != x.shape().back())
      shortcut = batchNorm(name + ".downsample.1",
                           conv(name + ".downsample.0", x, {outputs, 1, stride}), shortcutGain);
    for (size_t number = 1; number <= filters.size(); ++number) {
      bool isLast = number == filters.size();
      x = conv(fmt::format("{}.conv{}", name, number), x, filters[number - 1]);
      x = batchNorm(fmt::format("{}.bn{}", name, number), x, isLast ? branchGain : plainGain);
      if (!isLast)
        x = relu(fmt::format("{}.relu{}", name, number), x);
    }
    return relu(name, b_.name(name + ".add", x + shortcut));
  }

  Value conv(const std::string &name, Value x, Filter filter) {
    auto [outputs, size, stride, groups] = filter;
    int64_t inputs = x.shape().back() / groups;
    Value weights = b_.transpose(
        parameter(name + ".weight", {outputs, inputs, size, size}, heSpread(inputs * size * size)),
        {0, 2, 3, 1});
    Window window{.strides = {stride, stride}, .padsBefore = {size / 2, size / 2}};
    return b_.name(name, b_.conv(x, weights, window, groups));
  }

  Value batchNorm(const std::string &name, Value x, float gain = plainGain) {
    Shape channels = {x.shape().back()};
    Value scale = parameter(name + ".weight", channels, {gain, 0.1F * gain});
    Value bias = parameter(name + ".bias", channels, {0, 0.05F});
    Value mean = parameter(name + ".running_mean", channels, {0, 0.05F});
    Value variance = parameter(name + ".running_var", channels, {1, 0.1F});
    return b_.name(name, b_.batchNorm(x, scale, bias, mean, variance));
  }

  Value relu(const std::string &name, Value x) { return b_.name(name, b_.relu(x)); }

  Value classifier(Value x) {
    int64_t features = x.shape().back();
    int64_t classes = parameters_.storedRows("fc.weight").value_or(1000);
    Value weights = parameter("fc.weight", {classes, features}, heSpread(features));
    Value product = b_.matmul(x, b_.transpose(weights, {1, 0}));
    return b_.name("fc", product + parameter("fc.bias", {classes}, {0, 0.05F}));
  }

  Value parameter(const std::string &name, const Shape &shape, Parameters::Spread seeded) {
    return b_.constant(parameters_.get(name, shape, seeded));
  }

  static Parameters::Spread heSpread(int64_t fanIn) {
    return {0, std::sqrt(2.0F / static_cast<float>(fanIn))};
  }

  const ResNet &net_;
  Builder b_;
  Parameters &parameters_;
};

} // namespace

void ResNet::build(Function &function, Parameters &parameters, const Shape &input,
                   Head head) const {
  ResNetBuilder(*this, function, parameters).build(input, head);
  parameters.requireAllUsed("fc.");
}

} // namespace ingot
