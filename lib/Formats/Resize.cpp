#include "Formats/Resize.h"

#include <algorithm>
#include <cmath>

namespace ingot {
namespace {

// Sums are in fixed point. Pillow's precision is needed to round as it does.
constexpr int fractionBits = 22;
constexpr int32_t half = 1 << (fractionBits - 1);

uint8_t toPixel(int32_t sum) { return std::min(sum >> fractionBits, 255); }

/// The weights of the source pixels, from `first` on, that make one resized pixel.
struct Filter {
  int64_t first;
  std::vector<int32_t> weights;
};

int64_t roundHalfUp(double x) { return static_cast<int64_t>(std::floor(x + 0.5)); }

/// A triangle that reaches to the neighbouring pixels of the source or of the result, whichever
/// are further apart. It is normalized, so that the edges keep their brightness.
Filter filterAt(int64_t position, double scale, int64_t sourceSize) {
  double radius = std::max(scale, 1.0);
  double centre = (position + 0.5) * scale;
  auto first = std::max<int64_t>(roundHalfUp(centre - radius), 0);
  auto end = std::min(roundHalfUp(centre + radius), sourceSize);
  auto heightAt = [&](int64_t source) {
    return std::max(1 - std::abs((source - centre + 0.5) * (1 / radius)), 0.0);
  };
  double total = 0;
  for (int64_t source = first; source < end; ++source)
    total += heightAt(source);
  Filter filter = {first};
  for (int64_t source = first; source < end; ++source)
    filter.weights.push_back(
        static_cast<int32_t>(roundHalfUp(heightAt(source) / total * (1 << fractionBits))));
  return filter;
}

std::vector<Filter> filtersFor(AxisWindow window, int64_t sourceSize) {
  double scale = static_cast<double>(sourceSize) / static_cast<double>(window.resized);
  std::vector<Filter> filters;
  for (int64_t index = 0; index < window.count; ++index)
    filters.push_back(filterAt(window.first + index, scale, sourceSize));
  return filters;
}

void filterRow(const uint8_t *row, const std::vector<Filter> &filters, uint8_t *out) {
  for (const Filter &filter : filters) {
    int32_t sums[3] = {half, half, half};
    const uint8_t *in = row + filter.first * 3;
    for (int32_t weight : filter.weights)
      for (int32_t &sum : sums)
        sum += weight * *in++;
    out = std::ranges::transform(sums, out, toPixel).out;
  }
}

} // namespace

Tensor resizeWindow(const Tensor &image, AxisWindow rows, AxisWindow columns) {
  Tensor result({ElemKind::U8, {rows.count, columns.count, 3}});
  std::vector<Filter> vertical = filtersFor(rows, image.shape()[0]);
  std::vector<Filter> horizontal = filtersFor(columns, image.shape()[1]);
  int64_t top = vertical.front().first;
  int64_t bottom = vertical.back().first + std::ssize(vertical.back().weights);
  int64_t rowBytes = columns.count * 3;

  Tensor narrowed({ElemKind::U8, {bottom - top, columns.count, 3}});
  uint8_t *narrowedRows = narrowed.elements<uint8_t>().data();
  for (int64_t y = top; y < bottom; ++y)
    filterRow(&image.elements<uint8_t>()[y * image.shape()[1] * 3], horizontal,
              narrowedRows + (y - top) * rowBytes);

  uint8_t *out = result.elements<uint8_t>().data();
  std::vector<int32_t> sums;
  for (const Filter &filter : vertical) {
    sums.assign(rowBytes, half);
    const uint8_t *in = narrowedRows + (filter.first - top) * rowBytes;
    for (int32_t weight : filter.weights)
      for (int32_t &sum : sums)
        sum += weight * *in++;
    out = std::ranges::transform(sums, out, toPixel).out;
  }
  return result;
}

} // namespace ingot
