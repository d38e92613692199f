#include "Models/Sequential.h"

#include <fmt/core.h>

namespace ingot {
namespace {

constexpr double dropoutRate = 0.5;

std::string featureLayer(int index) { return fmt::format("features.{}", index); }

/// Numbers its layers as PyTorch's Sequential does, where a ReLU takes a number too.
class Chain {
public:
  Chain(Layers &nn, Value x) : nn_(nn), x_(x) {}

  void convAndRelu(const Filter &filter) {
    x_ = nn_.convWithBias(featureLayer(length_++), x_, filter);
    x_ = nn_.relu(featureLayer(length_++), x_);
  }
  void halvingPool(int64_t size) { x_ = nn_.maxPool(featureLayer(length_++), x_, size, 2); }
  Value end() const { return x_; }

private:
  Layers &nn_;
  Value x_;
  int length_ = 0;
};

/// The layers of so many convolutions, and of the pool behind them.
std::vector<std::string> stemOf(int convolutions) {
  std::vector<std::string> layers;
  for (int index = 0; index <= 2 * convolutions; ++index)
    layers.push_back(featureLayer(index));
  return layers;
}

struct HiddenLayer {
  /// In the Sequential, where the dropouts take numbers too.
  int index;
  int64_t outputs;
};

BuiltIn::Part classifierOf(int64_t pooledSide, HiddenLayer first, HiddenLayer second) {
  return [=](Layers &nn, Value x) {
    x = nn.flatten("flatten", nn.adaptiveAveragePool("avgpool", x, pooledSide));
    bool dropsFirst = first.index > 0;
    for (auto [index, outputs] : {first, second}) {
      x = dropsFirst ? nn.b.dropout(x, dropoutRate) : x;
      x = nn.hiddenLinear(fmt::format("classifier.{}", index), x, outputs);
      x = nn.relu(fmt::format("classifier.{}", index + 1), x);
      x = dropsFirst ? x : nn.b.dropout(x, dropoutRate);
    }
    return nn.logits("classifier.6", nn.b.reshape(x, {x.shape()[0], second.outputs}));
  };
}

Value alexNetFeatures(Layers &nn, Value x) {
  Chain chain(nn, x);
  chain.convAndRelu({.outputs = 64, .size = 11, .stride = 4, .padding = 2});
  chain.halvingPool(3);
  chain.convAndRelu({192, 5});
  chain.halvingPool(3);
  for (int64_t outputs : {384, 256, 256})
    chain.convAndRelu({outputs, 3});
  chain.halvingPool(3);
  return chain.end();
}

Value overfeatFeatures(Layers &nn, Value x) {
  Chain chain(nn, x);
  chain.convAndRelu({.outputs = 96, .size = 11, .stride = 4, .padding = 0});
  chain.halvingPool(2);
  chain.convAndRelu({.outputs = 256, .size = 5, .padding = 0});
  chain.halvingPool(2);
  for (int64_t outputs : {512, 1024, 1024})
    chain.convAndRelu({outputs, 3});
  chain.halvingPool(2);
  return chain.end();
}

Value vggFeatures(Layers &nn, const std::array<int, 5> &depths, Value x) {
  constexpr std::array widths = {64, 128, 256, 512, 512};
  Chain chain(nn, x);
  for (size_t stage = 0; stage < widths.size(); ++stage) {
    for (int count = 0; count < depths[stage]; ++count)
      chain.convAndRelu({widths[stage], 3});
    chain.halvingPool(2);
  }
  return chain.end();
}

} // namespace

BuiltIn alexNet() {
  return {.name = "alexnet",
          .features = alexNetFeatures,
          .classifier = classifierOf(6, {1, 4096}, {4, 4096}),
          .stemLayers = stemOf(1),
          .smallestSide = 63};
}

// It has no adaptive pool, so it takes only the sizes that leave 6x6 features.
BuiltIn overfeat() {
  return {.name = "overfeat",
          .features = overfeatFeatures,
          .classifier = classifierOf(6, {1, 3072}, {4, 4096}),
          .stemLayers = stemOf(1),
          .resizedSide = 264,
          .croppedSide = 231,
          .smallestSide = 231,
          .largestSide = 262};
}

BuiltIn vgg(std::string name, std::array<int, 5> depths) {
  return {.name = std::move(name),
          .features = [depths](Layers &nn, Value x) { return vggFeatures(nn, depths, x); },
          .classifier = classifierOf(7, {0, 4096}, {3, 4096}),
          .stemLayers = stemOf(depths[0]),
          .smallestSide = 32,
          .aliases = {{"pre_logits.fc1", "classifier.0"},
                      {"pre_logits.fc2", "classifier.3"},
                      {"head.fc", "classifier.6"}}};
}

} // namespace ingot
