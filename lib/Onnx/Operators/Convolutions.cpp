#include "Onnx/Operators.h"
#include "Onnx/Operators/Windows.h"
#include "Support/Arithmetic.h"

#include <algorithm>

namespace ingot::onnx {
namespace {

/// Adds the optional bias to a channels-last result, and returns to ONNX's layout.
Value finish(Value y, Value bias) {
  if (!bias)
    return channelsFirst(y);
  require(bias.shape() == Shape{extent(y, -1)}, "the bias is {}, but there are {} output channels",
          bias.type(), extent(y, -1));
  return channelsFirst(y + bias);
}

Outputs conv(Call &call) {
  Value x = call.input(0);
  Value weights = call.input(1);
  requireFloat(x.type());
  Window window = readWindow(call, spatialShape(x), spatialShape(weights));
  Value image = channelsLast(x);
  Value y = call.b.conv(image, channelsLast(weights), window, call.integer("group", 1));
  return finish(y, call.optionalInput(2));
}

/// The part of a transposed convolution's full result that is kept, along one axis. It may reach
/// past the end, where there are zeros.
struct Crop {
  int64_t start;
  int64_t length;
};

std::vector<Crop> readCrops(Call &call, const Shape &input, const Shape &kernel,
                            const Window &window) {
  size_t axes = input.size();
  AutoPad autoPad = readAutoPad(call);
  bool isSame = autoPad == AutoPad::SameUpper || autoPad == AutoPad::SameLower;
  Shape outputPadding = call.integers("output_padding", Shape(axes, 0));
  requireExtents("output_padding", outputPadding, axes, 0);
  Shape wanted = call.integers("output_shape", Shape{});
  if (wanted.size() == axes + 2) // Some exporters list the batch and the channels too.
    wanted.erase(wanted.begin(), wanted.begin() + 2);
  if (!wanted.empty())
    requireExtents("output_shape", wanted, axes, 1);

  std::vector<Crop> crops;
  for (size_t axis = 0; axis < axes; ++axis) {
    int64_t stride = window.strides[axis];
    int64_t full = (input[axis] - 1) * stride + reachOf(kernel, window, axis) + outputPadding[axis];
    Crop crop = {window.padsBefore[axis], full - window.padsBefore[axis] - window.padsAfter[axis]};
    if (isSame || !wanted.empty()) {
      crop.length = wanted.empty() ? input[axis] * stride : wanted[axis];
      int64_t excess = std::max<int64_t>(full - crop.length, 0);
      crop.start = autoPad == AutoPad::SameUpper ? excess / 2 : excess - excess / 2;
    }
    require(crop.length > 0, "the pads leave nothing of the result");
    crops.push_back(crop);
  }
  return crops;
}

/// Replaces `count` axes, from `axis` on, by axes of the given extents.
Value regroup(Value x, int64_t axis, int64_t count, const Shape &extents) {
  Shape shape = x.shape();
  auto place = shape.erase(shape.begin() + axis, shape.begin() + axis + count);
  shape.insert(place, extents.begin(), extents.end());
  return reshape(x, shape);
}

/// Puts zeros between the elements along `axis`, so that they lie `distance` apart.
Value spread(Value x, int64_t axis, int64_t distance) {
  if (distance == 1)
    return x;
  Value spaced = padAxis(unsqueeze(x, axis + 1), axis + 1, 0, distance - 1);
  return padAxis(regroup(spaced, axis, 2, {extent(x, axis) * distance}), axis, 0, 1 - distance);
}

/// From [channels, outputs / groups, kernel...] to the weights of a convolution whose outputs are
/// [groups, strides..., outputs / groups].
Value weightsByPhase(Value weights, const Shape &strides, int64_t groups) {
  Shape phaseAxes, tapAxes, taps;
  weights = regroup(weights, 0, 1, {groups, extent(weights, 0) / groups});
  int64_t axis = 3;
  for (int64_t stride : strides) {
    int64_t size = extent(weights, axis);
    taps.push_back(ceilDiv(size, stride));
    weights = padAxis(weights, axis, 0, taps.back() * stride - size);
    weights = flip(regroup(weights, axis, 1, {taps.back(), stride}), axis);
    tapAxes.push_back(axis++);
    phaseAxes.push_back(axis++);
  }
  int64_t outputs = groups * product(strides) * extent(weights, 2);
  Shape order = joined(joined({0}, phaseAxes), joined(joined({2}, tapAxes), {1}));
  return reshape(transpose(weights, order), joined(joined({outputs}, taps), {extent(weights, 1)}));
}

/// Moves the phases that `weightsByPhase` left among the channels to their places in the image.
Value interleavePhases(Value y, const Shape &strides, int64_t groups) {
  int64_t axes = std::ssize(strides);
  int64_t outputs = extent(y, -1) / product(strides);
  Shape order = {0};
  Shape shape = {extent(y, 0)};
  for (int64_t axis = 0; axis < axes; ++axis) {
    order.insert(order.end(), {1 + axis, axes + 2 + axis});
    shape.push_back(extent(y, 1 + axis) * strides[axis]);
  }
  y = regroup(y, axes + 1, 1, joined(joined({groups}, strides), {outputs / groups}));
  return reshape(transpose(y, joined(order, {axes + 1, 2 * axes + 2})), joined(shape, {outputs}));
}

/// Results whose positions are equal modulo the stride, which is their phase, use the same taps of
/// the kernel. So one convolution of stride 1 computes all phases, and no zeros enter the input.
Outputs convTranspose(Call &call) {
  Value x = call.input(0);
  Value weights = call.input(1);
  int64_t groups = call.integer("group", 1);
  Shape input = spatialShape(x);
  Shape kernel = spatialShape(weights);
  requireFloat(x.type());
  requireExtents("the input's spatial shape", input, input.size(), 1);
  require(weights.rank() == x.rank() && extent(weights, 0) == extent(x, 1) &&
              weights.type().size() > 0,
          "the weights {} do not fit the input {}", weights.type(), x.type());
  require(groups > 0 && extent(x, 1) % groups == 0, "the channels do not divide into {} groups",
          groups);
  Window transposed = readExplicitWindow(call, kernel);
  std::vector<Crop> crops = readCrops(call, input, kernel, transposed);

  Window window;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    int64_t stride = transposed.strides[axis];
    int64_t dilation = transposed.dilations[axis];
    if (stride > 1)
      weights = spread(weights, axis + 2, dilation);
    window.dilations.push_back(stride > 1 ? 1 : dilation);

    // Less padding saves computing what would be cropped.
    Crop &crop = crops[axis];
    int64_t overlap = ceilDiv(reachOf(kernel, transposed, axis), stride) - 1;
    int64_t skipped = std::min(crop.start / stride, overlap);
    crop.start -= skipped * stride;
    int64_t needed = ceilDiv(crop.start + crop.length, stride);
    window.padsBefore.push_back(overlap - skipped);
    window.padsAfter.push_back(std::max<int64_t>(needed + skipped - input[axis], 0));
  }

  weights = weightsByPhase(weights, transposed.strides, groups);
  Value y = call.b.conv(channelsLast(x), weights, window, groups);
  y = interleavePhases(y, transposed.strides, groups);
  for (size_t axis = 0; axis < crops.size(); ++axis)
    y = slice(y, axis + 1, crops[axis].start, crops[axis].length);
  return finish(y, call.optionalInput(2));
}

} // namespace

void addConvolutions(OperatorTable &table) {
  table["Conv"] = conv;
  table["ConvTranspose"] = convTranspose;
}

} // namespace ingot::onnx
