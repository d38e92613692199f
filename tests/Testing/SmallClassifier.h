#pragma once

#include "Tensor/RandomTensor.h"
#include "ingot/Builder.h"

namespace ingot {

/// Appends a convolution with BatchNorm, dropout and a linear layer, for "images" of
/// [batch, 3, 8, 8]. Returns the logits. The parameters have PyTorch's layouts.
inline Value smallClassifier(Builder &b, int64_t batch, int64_t classes = 3, double dropout = 0) {
  constexpr int64_t channels = 8;
  Random random(1);
  auto seeded = [&](const std::string &name, const Shape &shape) {
    return b.parameter(name, randomTensor(random, {ElemKind::F32, shape}));
  };
  auto filled = [&](const std::string &name, double value) {
    return b.parameter(name, Tensor::fromValues({ElemKind::F32, {channels}},
                                                std::vector<double>(channels, value)));
  };
  const Shape channelsLast = {0, 2, 3, 1};
  Value x = b.transpose(b.input("images", {ElemKind::F32, {batch, 3, 8, 8}}), channelsLast);
  x = b.name("conv",
             b.conv(x, b.transpose(seeded("conv.weight", {channels, 3, 3, 3}), channelsLast)));
  x = b.batchNorm(x, filled("bn.weight", 1), filled("bn.bias", 0), filled("bn.running_mean", 0),
                  filled("bn.running_var", 1));
  x = b.reshape(b.mean(b.relu(x), {1, 2}, true), {batch, channels});
  if (dropout > 0)
    x = b.dropout(x, dropout);
  return b.name("fc", b.matmul(x, b.transpose(seeded("fc.weight", {classes, channels}), {1, 0})));
}

} // namespace ingot
