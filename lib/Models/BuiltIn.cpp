#include "Models/BuiltIn.h"

#include "Models/Inception.h"
#include "Models/ResNet.h"
#include "Models/Sequential.h"
#include "Ops/Arrays.h"

namespace ingot {
namespace {

void requireImageFits(const BuiltIn &network, int64_t height, int64_t width) {
  auto [shorter, longer] = std::minmax(height, width);
  if (shorter >= network.smallestSide && longer <= network.largestSide.value_or(longer))
    return;
  fail(ErrorCode::InvalidArgument, "the model {} takes images of {} {} pixels a side, not {}x{}",
       quote(network.name), network.smallestSide,
       network.largestSide ? fmt::format("to {}", *network.largestSide) : "or more", height, width);
}

} // namespace

void BuiltIn::build(Function &function, Parameters &parameters, const Shape &input, Head head,
                    const TrainingOptions &options) const {
  Layers layers(function, parameters, options);
  Builder &b = layers.b;
  Value x = b.input("input", {ElemKind::F32, input});
  x = options.takesChannelsLast ? x : channelsLast(x);
  requireImageFits(*this, extent(x, 1), extent(x, 2));
  x = features(layers, x);
  if (head == Head::AveragePool)
    x = b.name("avgpool", b.mean(x, {1, 2}, true));
  b.output("output", head == Head::Classifier ? classifier(layers, x) : channelsFirst(x));
  parameters.requireAllUsed(optionalPrefixes);
}

const std::vector<BuiltIn> &builtIns() {
  static const std::vector<BuiltIn> all = {
      resNet("resnet18", {{2, 2, 2, 2}, false}),
      resNet("resnet34", {{3, 4, 6, 3}, false}),
      resNet("resnet50", {{3, 4, 6, 3}, true}),
      resNet("resnet101", {{3, 4, 23, 3}, true}),
      resNet("resnext50", {{3, 4, 6, 3}, true, 32, 4}),
      resNet("resnext101", {{3, 4, 23, 3}, true, 32, 4}),
      alexNet(),
      overfeat(),
      vgg("vgg11", {1, 1, 2, 2, 2}),
      vgg("vgg16", {2, 2, 3, 3, 3}),
      googLeNet(),
      inceptionV3(),
  };
  return all;
}

} // namespace ingot
