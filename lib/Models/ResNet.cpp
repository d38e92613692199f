#include "Models/ResNet.h"

#include <fmt/core.h>

namespace ingot {
namespace {

constexpr double epsilon = 1e-5;

// The seeded scales of BatchNorm, which keep the signal's size through the sums of a hundred
// layers.
constexpr float plainGain = 1.0F;
constexpr float branchGain = 0.25F;
constexpr float shortcutGain = 0.7F;

std::vector<Filter> blockFilters(const ResNetDesign &design, int64_t planes, int64_t stride) {
  if (!design.hasBottlenecks)
    return {{planes, 3, stride}, {planes, 3}};
  int64_t width = planes * design.groupWidth / 64 * design.groups;
  return {{width},
          {.outputs = width, .size = 3, .stride = stride, .groups = design.groups},
          {4 * planes}};
}

Value block(Layers &nn, const ResNetDesign &design, const std::string &name, Value x,
            int64_t planes, int64_t stride) {
  std::vector<Filter> filters = blockFilters(design, planes, stride);
  Value shortcut = x;
  if (int64_t outputs = filters.back().outputs; stride != 1 || outputs != x.shape().back()) {
    shortcut = nn.conv(name + ".downsample.0", x, {outputs, 1, stride});
    shortcut = nn.batchNorm(name + ".downsample.1", shortcut, epsilon, shortcutGain);
  }
  for (size_t number = 1; number <= filters.size(); ++number) {
    bool isLast = number == filters.size();
    x = nn.conv(fmt::format("{}.conv{}", name, number), x, filters[number - 1]);
    x = nn.batchNorm(fmt::format("{}.bn{}", name, number), x, epsilon,
                     isLast ? branchGain : plainGain);
    if (!isLast)
      x = nn.relu(fmt::format("{}.relu{}", name, number), x);
  }
  return nn.relu(name, nn.b.name(name + ".add", x + shortcut));
}

Value features(Layers &nn, const ResNetDesign &design, Value x) {
  x = nn.conv("conv1", x, {.outputs = 64, .size = 7, .stride = 2});
  x = nn.relu("relu", nn.batchNorm("bn1", x, epsilon));
  x = nn.maxPool("maxpool", x, 3, 2, 1);
  for (int stage = 0; stage < 4; ++stage)
    for (int index = 0; index < design.blocks[stage]; ++index)
      x = block(nn, design, fmt::format("layer{}.{}", stage + 1, index), x, 64 << stage,
                stage > 0 && index == 0 ? 2 : 1);
  return x;
}

} // namespace

BuiltIn resNet(std::string name, const ResNetDesign &design) {
  return {.name = std::move(name),
          .features = [design](Layers &nn, Value x) { return features(nn, design, x); },
          .classifier = [](Layers &nn, Value x) { return nn.pooledLogits(x); },
          .stemLayers = {"conv1", "bn1", "relu", "maxpool"},
          .optionalPrefixes = {"fc."}};
}

} // namespace ingot
