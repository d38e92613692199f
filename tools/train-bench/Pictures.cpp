#include "TrainBench/Pictures.h"

#include "Formats/Preprocess.h"
#include "Formats/Resize.h"

#include <algorithm>
#include <cmath>

namespace ingot {
namespace {

/// `picture` is resized so that its short side has `shortSide`, unless that is 0.
void writeCentre(const Tensor &picture, const ImageForm &form, int64_t shortSide,
                 std::span<float> row) {
  Preprocessing steps = Preprocessing::imagenet();
  steps.shortSide = shortSide;
  steps.cropHeight = form.height;
  steps.cropWidth = form.width;
  steps.channelsLast = form.channelsLast || form.channels == 1;
  if (form.channels == 1) { // The means of ImageNet's three.
    steps.mean.fill(0.449F);
    steps.stddev.fill(0.226F);
  }
  Tensor normalized = preprocess(picture, steps);
  const float *values = normalized.elements<float>().data();
  if (form.channels == 3) {
    std::copy_n(values, row.size(), row.begin());
    return;
  }
  for (float &grey : row) {
    grey = 0.299F * values[0] + 0.587F * values[1] + 0.114F * values[2];
    values += 3;
  }
}

struct Crop {
  double height, width;
};

/// Has at least `leastArea` of the picture, and is stretched by at most `mostStretch` when it is
/// resized to `aspect`, the width over the height.
Crop drawCrop(Crop whole, double aspect, float leastArea, float mostStretch, Random &random) {
  constexpr int attempts = 10;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    double area = whole.height * whole.width * random.uniform(leastArea, 1);
    double ratio = aspect * std::pow(mostStretch, random.uniform(-1, 1));
    Crop crop{std::sqrt(area / ratio), std::sqrt(area * ratio)};
    if (crop.height <= whole.height && crop.width <= whole.width)
      return crop;
  }
  return {std::min(whole.height, whole.width / aspect),
          std::min(whole.width, whole.height * aspect)};
}

/// Resizes an axis so that `fraction` of it has `count` pixels, and takes those from anywhere.
AxisWindow drawWindow(double fraction, int64_t count, Random &random) {
  int64_t resized = std::max<int64_t>(count, std::llround(static_cast<double>(count) / fraction));
  return {resized, random.integer(0, resized - count), count};
}

void mirror(Tensor &picture) {
  using Pixel = std::array<uint8_t, 3>;
  int64_t width = picture.shape()[1];
  auto *pixels = reinterpret_cast<Pixel *>(picture.data());
  for (int64_t y = 0; y < picture.shape()[0]; ++y)
    std::reverse(pixels + y * width, pixels + (y + 1) * width);
}

} // namespace

void writeForEvaluation(const Tensor &picture, const ImageForm &form, std::span<float> row) {
  auto side = static_cast<double>(std::min(form.height, form.width));
  writeCentre(picture, form, std::llround(side * form.evaluationZoom), row);
}

void writeForTraining(const Tensor &picture, const ImageForm &form, Augmentation augmentation,
                      Random &random, std::span<float> row) {
  if (augmentation == Augmentation::None)
    return writeForEvaluation(picture, form, row);
  bool isFull = augmentation == Augmentation::Full;
  Crop whole{static_cast<double>(picture.shape()[0]), static_cast<double>(picture.shape()[1])};
  Crop crop = drawCrop(whole, static_cast<double>(form.width) / static_cast<double>(form.height),
                       isFull ? 0.08F : 0.8F, isFull ? 4.0F / 3 : 1.1F, random);
  AxisWindow rows = drawWindow(crop.height / whole.height, form.height, random);
  AxisWindow columns = drawWindow(crop.width / whole.width, form.width, random);
  Tensor window = resizeWindow(picture, rows, columns);
  if (isFull && random.integer(0, 1) == 1)
    mirror(window);
  writeCentre(window, form, 0, row);
}

} // namespace ingot
