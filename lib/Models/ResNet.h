#pragma once

#include "Models/Parameters.h"
#include "ingot/Graph.h"

#include <array>

namespace ingot {

/// Where a network ends.
enum class Head : uint8_t { Features, AveragePool, Classifier };

/// A ResNet or a ResNeXt as torchvision builds it, with the stride in the 3x3 convolution.
struct ResNet {
  std::string_view name;
  std::array<int, 4> blocks;
  bool hasBottlenecks;
  int64_t groups = 1;
  /// Of each group in the first stage.
  int64_t groupWidth = 64;

  /// The layers before the first block.
  static std::vector<std::string> stemLayers() { return {"conv1", "bn1", "relu", "maxpool"}; }

  /// From "input", which is NCHW, to "output": logits, or else NCHW.
  void build(Function &function, Parameters &parameters, const Shape &input, Head head) const;
};

inline constexpr auto resNets = std::to_array<ResNet>({
    {"resnet18", {2, 2, 2, 2}, false},
    {"resnet34", {3, 4, 6, 3}, false},
    {"resnet50", {3, 4, 6, 3}, true},
    {"resnet101", {3, 4, 23, 3}, true},
    {"resnext50", {3, 4, 6, 3}, true, 32, 4},
    {"resnext101", {3, 4, 23, 3}, true, 32, 4},
});

} // namespace ingot
