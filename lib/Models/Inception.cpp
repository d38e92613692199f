#include "Models/Inception.h"

#include "Formats/Preprocess.h"
#include "Ops/Arrays.h"

namespace ingot {
namespace {

/// The weights were trained on pixels from -1 to 1, and the input has ImageNet's normalization.
Value transformInput(Layers &nn, Value x) {
  Preprocessing imagenet = Preprocessing::imagenet();
  std::vector<double> scales, shifts;
  for (size_t channel = 0; channel < 3; ++channel) {
    scales.push_back(2.0 * imagenet.stddev[channel]);
    shifts.push_back(2.0 * imagenet.mean[channel] - 1);
  }
  x = x * constantVector(nn.b, ElemKind::F32, scales);
  return nn.b.name("transform_input", x + constantVector(nn.b, ElemKind::F32, shifts));
}

/// A convolution, BatchNorm and a ReLU.
Value unit(Layers &nn, const std::string &name, Value x, const Filter &filter) {
  x = nn.conv(name + ".conv", x, filter);
  return nn.relu(name, nn.batchNorm(name + ".bn", x, 1e-3));
}

std::vector<std::string> stemOf(const std::vector<std::string> &units) {
  std::vector<std::string> layers = {"transform_input", "maxpool1"};
  for (const std::string &name : units)
    layers.insert(layers.end(), {name + ".conv", name + ".bn", name});
  return layers;
}

/// The output channels of each convolution in a block of GoogLeNet.
struct Widths {
  int64_t first, secondReduced, second, thirdReduced, third, pooled;
};

// The paper's third branch is 5x5, but torchvision's weights are 3x3.
Value googLeNetBlock(Layers &nn, const std::string &name, Value x, const Widths &widths) {
  Value first = unit(nn, name + ".branch1", x, {widths.first});
  Value second = unit(nn, name + ".branch2.0", x, {widths.secondReduced});
  second = unit(nn, name + ".branch2.1", second, {widths.second, 3});
  Value third = unit(nn, name + ".branch3.0", x, {widths.thirdReduced});
  third = unit(nn, name + ".branch3.1", third, {widths.third, 3});
  Value pooled = nn.maxPool(name + ".branch4.0", x, 3, 1, 1);
  pooled = unit(nn, name + ".branch4.1", pooled, {widths.pooled});
  return nn.concatChannels(name, {first, second, third, pooled});
}

Value googLeNetFeatures(Layers &nn, Value x) {
  x = unit(nn, "conv1", transformInput(nn, x), {.outputs = 64, .size = 7, .stride = 2});
  x = nn.ceilMaxPool("maxpool1", x, 3, 2);
  x = unit(nn, "conv2", x, {64});
  x = unit(nn, "conv3", x, {192, 3});
  x = nn.ceilMaxPool("maxpool2", x, 3, 2);
  x = googLeNetBlock(nn, "inception3a", x, {64, 96, 128, 16, 32, 32});
  x = googLeNetBlock(nn, "inception3b", x, {128, 128, 192, 32, 96, 64});
  x = nn.ceilMaxPool("maxpool3", x, 3, 2);
  x = googLeNetBlock(nn, "inception4a", x, {192, 96, 208, 16, 48, 64});
  x = googLeNetBlock(nn, "inception4b", x, {160, 112, 224, 24, 64, 64});
  x = googLeNetBlock(nn, "inception4c", x, {128, 128, 256, 24, 64, 64});
  x = googLeNetBlock(nn, "inception4d", x, {112, 144, 288, 32, 64, 64});
  x = googLeNetBlock(nn, "inception4e", x, {256, 160, 320, 32, 128, 128});
  x = nn.ceilMaxPool("maxpool4", x, 2, 2);
  x = googLeNetBlock(nn, "inception5a", x, {256, 160, 320, 32, 128, 128});
  return googLeNetBlock(nn, "inception5b", x, {384, 192, 384, 48, 128, 128});
}

Filter unpadded3x3(int64_t outputs, int64_t stride) {
  return {.outputs = outputs, .size = 3, .stride = stride, .padding = 0};
}
Filter row(int64_t outputs, int64_t length) { return {outputs, {1, length}}; }
Filter column(int64_t outputs, int64_t length) { return {outputs, {length, 1}}; }

/// Units in a row, numbered from `name`_1.
Value branch(Layers &nn, const std::string &name, Value x, const std::vector<Filter> &filters) {
  for (int number = 1; const Filter &filter : filters)
    x = unit(nn, fmt::format("{}_{}", name, number++), x, filter);
  return x;
}

Value averagingBranch(Layers &nn, const std::string &block, Value x, int64_t outputs) {
  return unit(nn, block + ".branch_pool", nn.averagePool(block + ".pool", x, 3), {outputs});
}

Value blockA(Layers &nn, const std::string &name, Value x, int64_t pooledOutputs) {
  return nn.concatChannels(name, {unit(nn, name + ".branch1x1", x, {64}),
                                  branch(nn, name + ".branch5x5", x, {{48}, {64, 5}}),
                                  branch(nn, name + ".branch3x3dbl", x, {{64}, {96, 3}, {96, 3}}),
                                  averagingBranch(nn, name, x, pooledOutputs)});
}

Value blockB(Layers &nn, const std::string &name, Value x) {
  return nn.concatChannels(
      name, {unit(nn, name + ".branch3x3", x, unpadded3x3(384, 2)),
             branch(nn, name + ".branch3x3dbl", x, {{64}, {96, 3}, unpadded3x3(96, 2)}),
             nn.maxPool(name + ".pool", x, 3, 2)});
}

Value blockC(Layers &nn, const std::string &name, Value x, int64_t width) {
  return nn.concatChannels(
      name, {unit(nn, name + ".branch1x1", x, {192}),
             branch(nn, name + ".branch7x7", x, {{width}, row(width, 7), column(192, 7)}),
             branch(nn, name + ".branch7x7dbl", x,
                    {{width}, column(width, 7), row(width, 7), column(width, 7), row(192, 7)}),
             averagingBranch(nn, name, x, 192)});
}

Value blockD(Layers &nn, const std::string &name, Value x) {
  return nn.concatChannels(name, {branch(nn, name + ".branch3x3", x, {{192}, unpadded3x3(320, 2)}),
                                  branch(nn, name + ".branch7x7x3", x,
                                         {{192}, row(192, 7), column(192, 7), unpadded3x3(192, 2)}),
                                  nn.maxPool(name + ".pool", x, 3, 2)});
}

Value blockE(Layers &nn, const std::string &name, Value x) {
  Value once = branch(nn, name + ".branch3x3", x, {{384}});
  Value twice = branch(nn, name + ".branch3x3dbl", x, {{448}, {384, 3}});
  return nn.concatChannels(name, {unit(nn, name + ".branch1x1", x, {320}),
                                  unit(nn, name + ".branch3x3_2a", once, row(384, 3)),
                                  unit(nn, name + ".branch3x3_2b", once, column(384, 3)),
                                  unit(nn, name + ".branch3x3dbl_3a", twice, row(384, 3)),
                                  unit(nn, name + ".branch3x3dbl_3b", twice, column(384, 3)),
                                  averagingBranch(nn, name, x, 192)});
}

Value inceptionV3Features(Layers &nn, Value x) {
  x = unit(nn, "Conv2d_1a_3x3", transformInput(nn, x), unpadded3x3(32, 2));
  x = unit(nn, "Conv2d_2a_3x3", x, unpadded3x3(32, 1));
  x = unit(nn, "Conv2d_2b_3x3", x, {64, 3});
  x = nn.maxPool("maxpool1", x, 3, 2);
  x = unit(nn, "Conv2d_3b_1x1", x, {80});
  x = unit(nn, "Conv2d_4a_3x3", x, unpadded3x3(192, 1));
  x = nn.maxPool("maxpool2", x, 3, 2);
  x = blockA(nn, "Mixed_5b", x, 32);
  x = blockA(nn, "Mixed_5c", x, 64);
  x = blockA(nn, "Mixed_5d", x, 64);
  x = blockB(nn, "Mixed_6a", x);
  x = blockC(nn, "Mixed_6b", x, 128);
  x = blockC(nn, "Mixed_6c", x, 160);
  x = blockC(nn, "Mixed_6d", x, 160);
  x = blockC(nn, "Mixed_6e", x, 192);
  x = blockD(nn, "Mixed_7a", x);
  x = blockE(nn, "Mixed_7b", x);
  return blockE(nn, "Mixed_7c", x);
}

} // namespace

BuiltIn googLeNet() {
  return {.name = "googlenet",
          .features = googLeNetFeatures,
          .classifier = [](Layers &nn, Value x) { return nn.pooledLogits(x, 0.2); },
          .stemLayers = stemOf({"conv1"}),
          .smallestSide = 15,
          .optionalPrefixes = {"aux1.", "aux2."}};
}

BuiltIn inceptionV3() {
  return {.name = "inception_v3",
          .features = inceptionV3Features,
          .classifier = [](Layers &nn, Value x) { return nn.pooledLogits(x, 0.5); },
          .stemLayers = stemOf({"Conv2d_1a_3x3", "Conv2d_2a_3x3", "Conv2d_2b_3x3"}),
          .resizedSide = 342,
          .croppedSide = 299,
          .smallestSide = 75,
          .optionalPrefixes = {"AuxLogits."}};
}

} // namespace ingot
