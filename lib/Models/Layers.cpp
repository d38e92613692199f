#include "Models/Layers.h"

#include "Ops/Arrays.h"
#include "Support/Arithmetic.h"

#include <cmath>

namespace ingot {
namespace {

/// Averages `count` stretches that cover `axis`. They overlap where `count` does not divide it.
Value averageStretches(Builder &b, Value x, int64_t axis, int64_t count) {
  int64_t length = extent(x, axis);
  if (length == count)
    return x;
  Values means;
  for (int64_t index = 0; index < count; ++index) {
    int64_t start = index * length / count;
    int64_t end = ceilDiv((index + 1) * length, count);
    means.push_back(b.mean(slice(x, axis, start, end - start), {axis}, true));
  }
  return concat(means, axis);
}

} // namespace

Value Layers::conv(const std::string &name, Value x, const Filter &filter) {
  return b.name(name, convolve(name, x, filter));
}

Value Layers::convWithBias(const std::string &name, Value x, const Filter &filter) {
  Value sums = convolve(name, x, filter);
  return b.name(name, sums + bias(name, filter.outputs));
}

Value Layers::batchNorm(const std::string &name, Value x, double epsilon, float gain) {
  int64_t channels = extent(x, -1);
  Value scale = parameter(name + ".weight", {channels}, {gain, 0.1F * gain});
  Value shift = bias(name, channels);
  float spread = options_.isForTraining ? 0 : 0.1F;
  Value mean = parameter(name + ".running_mean", {channels}, {0, spread / 2});
  Value variance = parameter(name + ".running_var", {channels}, {1, spread});
  return b.name(name, b.batchNorm(x, scale, shift, mean, variance, epsilon));
}

Value Layers::relu(const std::string &name, Value x) { return b.name(name, b.relu(x)); }

Value Layers::maxPool(const std::string &name, Value x, int64_t size, int64_t stride,
                      int64_t padding) {
  Window window{.strides = {stride, stride}, .padsBefore = {padding, padding}};
  return b.name(name, b.maxPool(x, {size, size}, window));
}

Value Layers::ceilMaxPool(const std::string &name, Value x, int64_t size, int64_t stride) {
  Window window{.strides = {stride, stride}};
  for (int64_t axis : {1, 2}) {
    int64_t room = extent(x, axis) - size;
    window.padsAfter.push_back((stride - room % stride) % stride);
  }
  return b.name(name, b.maxPool(x, {size, size}, window));
}

Value Layers::averagePool(const std::string &name, Value x, int64_t size) {
  Value sums = sumPool(x, {size, size}, {.padsBefore = {size / 2, size / 2}});
  return b.name(name, sums / static_cast<double>(size * size));
}

Value Layers::adaptiveAveragePool(const std::string &name, Value x, int64_t side) {
  Value pooled = averageStretches(b, averageStretches(b, x, 1, side), 2, side);
  return pooled == x ? x : b.name(name, pooled);
}

Value Layers::concatChannels(const std::string &name, const std::vector<Value> &parts) {
  return b.name(name, concat(parts, -1));
}

// Reordering the few features is far cheaper than reordering the weights that read them.
Value Layers::flatten(const std::string &name, Value x) {
  int64_t features = product(std::span(x.shape()).subspan(1));
  return b.name(name, b.reshape(channelsFirst(x), {extent(x, 0), 1, 1, features}));
}

// A 1x1 convolution takes the weights in the order in which they are stored. A matmul would need
// them transposed, and so a copy of up to 400 MB.
Value Layers::hiddenLinear(const std::string &name, Value x, int64_t outputs) {
  int64_t inputs = extent(x, -1);
  Value filters = b.reshape(weights(name, {outputs, inputs}), {outputs, 1, 1, inputs});
  Value sums = b.conv(x, filters);
  return b.name(name, sums + bias(name, outputs));
}

Value Layers::logits(const std::string &name, Value x) {
  std::optional<int64_t> stored = parameters_.storedRows(name + ".weight");
  int64_t classes = options_.classes > 0 ? options_.classes : stored.value_or(1000);
  bool startsAnew = stored ? classes != *stored : options_.isForTraining && parameters_.isSeeded();
  auto seeded = [&](const char *suffix, const Shape &shape, float deviation) {
    return b.parameter(name + suffix, parameters_.getSeeded(name + suffix, shape, {0, deviation}));
  };
  // So small that at first all classes are about equally likely.
  float deviation = 0.2F / std::sqrt(static_cast<float>(extent(x, 1)));
  Shape shape = {classes, extent(x, 1)};
  Value matrix = startsAnew ? seeded(".weight", shape, deviation) : weights(name, shape);
  Value sums = b.matmul(x, b.transpose(matrix, {1, 0}));
  return b.name(name, sums + (startsAnew ? seeded(".bias", {classes}, 0) : bias(name, classes)));
}

Value Layers::pooledLogits(Value x, double dropoutRate) {
  x = b.name("avgpool", b.mean(x, {1, 2}));
  return logits("fc", dropoutRate > 0 ? b.dropout(x, dropoutRate) : x);
}

Value Layers::convolve(const std::string &layer, Value x, const Filter &filter) {
  auto [height, width] = filter.size;
  Value filters = weights(layer, {filter.outputs, extent(x, -1) / filter.groups, height, width});
  Window window{
      .strides = {filter.stride, filter.stride},
      .padsBefore = {filter.padding.value_or(height / 2), filter.padding.value_or(width / 2)}};
  return b.conv(x, channelsLast(filters), window, filter.groups);
}

// He's scale keeps the signal's size through a layer and a ReLU.
Value Layers::weights(const std::string &layer, const Shape &shape) {
  auto fanIn = static_cast<float>(product(std::span(shape).subspan(1)));
  return parameter(layer + ".weight", shape, {0, std::sqrt(2 / fanIn)});
}

Value Layers::bias(const std::string &layer, int64_t outputs) {
  return parameter(layer + ".bias", {outputs}, {0, 0.05F});
}

Value Layers::parameter(const std::string &name, const Shape &shape, Parameters::Spread seeded) {
  return b.parameter(name, parameters_.get(name, shape, seeded));
}

} // namespace ingot
