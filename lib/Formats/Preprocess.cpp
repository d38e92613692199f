#include "Formats/Preprocess.h"

#include "Formats/Resize.h"
#include "Support/Arithmetic.h"
#include "Tensor/Kinds.h"

#include <algorithm>
#include <cmath>

namespace ingot {
namespace {

constexpr int64_t longestSide = 65536;

struct Size {
  int64_t height;
  int64_t width;
};

/// Keeps the aspect ratio, and truncates the long side as torchvision does.
Size resizedSize(Size image, const Preprocessing &options) {
  auto withHeight = [&](int64_t height) {
    return Size{height, checkedMultiply(height, image.width) / image.height};
  };
  auto withWidth = [&](int64_t width) {
    return Size{checkedMultiply(width, image.height) / image.width, width};
  };
  Size size = image;
  if (options.shortSide > 0)
    size =
        image.height < image.width ? withHeight(options.shortSide) : withWidth(options.shortSide);
  if (size.height < options.cropHeight)
    size = withHeight(options.cropHeight);
  if (size.width < options.cropWidth)
    size = withWidth(options.cropWidth);
  return {std::max(size.height, options.cropHeight), size.width};
}

AxisWindow centreWindow(int64_t resized, int64_t crop) {
  if (crop == 0)
    return {resized, 0, resized};
  // Half of an odd margin goes to the even neighbour, as Python's round takes it in torchvision.
  int64_t margin = resized - crop;
  return {resized, margin / 2 + (margin % 4 == 3 ? 1 : 0), crop};
}

/// What each pixel value becomes in one output channel.
std::array<float, 256> valueTable(const Preprocessing &options, int channel) {
  std::array<float, 256> table;
  for (int value = 0; value < 256; ++value) {
    float scaled = options.low + (options.high - options.low) * static_cast<float>(value) / 255;
    table[value] = (scaled - options.mean[channel]) / options.stddev[channel];
    if (!std::isfinite(table[value]))
      fail(ErrorCode::InvalidArgument,
           "the range {} to {} with mean {} and stddev {} gives values that are not finite",
           options.low, options.high, options.mean[channel], options.stddev[channel]);
  }
  return table;
}

} // namespace

Preprocessing Preprocessing::imagenet() {
  return {.shortSide = 256,
          .cropHeight = 224,
          .cropWidth = 224,
          .low = 0,
          .high = 1,
          .mean = {0.485F, 0.456F, 0.406F},
          .stddev = {0.229F, 0.224F, 0.225F},
          .bgr = false};
}

Tensor preprocess(const Tensor &image, const Preprocessing &options) {
  const Shape &shape = image.shape();
  if (image.kind() != ElemKind::U8 || shape.size() != 3 || shape[2] != 3 || image.size() == 0)
    fail(ErrorCode::InvalidArgument, "an image must be u8[height,width,3], not {}", image.type());
  for (int64_t side : {options.shortSide, options.cropHeight, options.cropWidth})
    if (side < 0 || side > longestSide)
      fail(ErrorCode::InvalidArgument, "a resize or crop must be from 0 to {} pixels, not {}",
           longestSide, side);

  Size size = resizedSize({shape[0], shape[1]}, options);
  AxisWindow rows = centreWindow(size.height, options.cropHeight);
  AxisWindow columns = centreWindow(size.width, options.cropWidth);
  Tensor result({ElemKind::F32, options.channelsLast ? Shape{rows.count, columns.count, 3}
                                                     : Shape{3, rows.count, columns.count}});
  Tensor window = resizeWindow(image, rows, columns);

  std::span<const uint8_t> in = window.elements<uint8_t>();
  std::span<float> out = result.elements<float>();
  int64_t pixels = rows.count * columns.count;
  for (int channel = 0; channel < 3; ++channel) {
    std::array<float, 256> table = valueTable(options, channel);
    int source = options.bgr ? 2 - channel : channel;
    for (int64_t pixel = 0; pixel < pixels; ++pixel)
      out[options.channelsLast ? pixel * 3 + channel : channel * pixels + pixel] =
          table[in[pixel * 3 + source]];
  }
  return result;
}

} // namespace ingot
