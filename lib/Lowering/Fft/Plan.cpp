#include "Lowering/Fft/Plan.h"

#include "Ops/Fft.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <ranges>

namespace ingot::fft {
namespace {

/// Up to here a butterfly, whose cost is quadratic, still beats a convolution.
constexpr int largestPrime = 31;

bool hasOnlyFactorsUpTo(int64_t number, int largest) {
  for (int factor = 2; factor <= largest; ++factor)
    while (number % factor == 0)
      number /= factor;
  return number == 1;
}

/// The fewest radices, and of those the most even ones, largest first. Empty if there are none.
std::vector<int> radicesOf(int64_t points, int largestRadix, int limit) {
  auto costOf = [](const std::vector<int> &radices) {
    return std::pair(radices.size(), std::reduce(radices.begin(), radices.end()));
  };
  std::vector<int> best;
  for (int radix = limit; radix >= 2; --radix) {
    if (points % radix != 0 || (radix > largestRadix && hasOnlyFactorsUpTo(radix, radix - 1)))
      continue;
    std::vector<int> radices = radicesOf(points / radix, largestRadix, radix);
    if (radices.empty() && points != radix)
      continue;
    radices.insert(radices.begin(), radix);
    if (best.empty() || costOf(radices) < costOf(best))
      best = radices;
  }
  return best;
}

} // namespace

int64_t pointsFor(int64_t length) {
  if (hasOnlyFactorsUpTo(length, largestPrime))
    return length;
  int64_t points = 2 * length - 1;
  while (!hasOnlyFactorsUpTo(points, 5))
    ++points;
  return points;
}

Tensor rootsOfUnity(std::span<const int64_t> numerators, int64_t n) {
  Tensor roots({ElemKind::F32, {std::ssize(numerators), 2}});
  for (float *part = roots.elements<float>().data(); int64_t k : numerators) {
    double angle = -2 * std::numbers::pi * static_cast<double>(k % n) / static_cast<double>(n);
    *part++ = static_cast<float>(std::cos(angle));
    *part++ = static_cast<float>(std::sin(angle));
  }
  return roots;
}

Tensor chirpOf(int64_t length, bool inverse) {
  Shape squares;
  for (int64_t k = 0; k < length; ++k)
    squares.push_back(inverse ? -k * k : k * k);
  return rootsOfUnity(squares, 2 * length);
}

Tensor filterOf(int64_t length, int64_t points, bool inverse) {
  Tensor chirp = chirpOf(length, !inverse);
  Tensor taps({ElemKind::F32, {points, 2}});
  for (int64_t k = 0; k < length; ++k)
    for (int64_t tap : {k, (points - k) % points})
      std::copy_n(&chirp.elements<float>()[2 * k], 2, &taps.elements<float>()[2 * tap]);
  Tensor filter(taps.type());
  Fft().evaluate({&taps, 1}, {&filter, 1});
  for (float &part : filter.elements<float>())
    part /= static_cast<float>(points);
  return filter;
}

Plan::Plan(int64_t length, bool inverse, int largestRadix)
    : length(length), points(pointsFor(length)), inverse(inverse) {
  int64_t stride = 1;
  for (int radix : radicesOf(points, largestRadix, largestPrime)) {
    passes.push_back({radix, stride, stride - 1});
    stride *= radix;
  }
  chirp = points - 1;
  filter = chirp + length;
}

int64_t Plan::slotOf(int64_t position) const {
  int64_t slot = 0;
  for (const Pass &pass : std::views::reverse(passes)) {
    slot += position % pass.radix * pass.stride;
    position /= pass.radix;
  }
  return slot;
}

Tensor Plan::factors() const {
  Shape twiddles;
  for (const Pass &pass : passes)
    for (int64_t j = 0; j < pass.stride; ++j)
      for (int q = 1; q < pass.radix; ++q)
        twiddles.push_back(j * q * (points / pass.stride / pass.radix));
  twiddles.resize(convolves() ? filter + points : points);
  Tensor table = rootsOfUnity(twiddles, points);
  if (!convolves())
    return table;
  std::span<float> parts = table.elements<float>();
  std::ranges::copy(chirpOf(length, inverse).elements<float>(), &parts[2 * chirp]);
  Tensor spectrum = filterOf(length, points, inverse);
  for (int64_t k = 0; k < points; ++k)
    std::copy_n(&spectrum.elements<float>()[2 * k], 2, &parts[2 * (filter + slotOf(k))]);
  return table;
}

std::string Plan::describe() const {
  std::vector<int> radices;
  for (const Pass &pass : passes)
    radices.push_back(pass.radix);
  if (radices.empty())
    radices.push_back(1);
  return fmt::format("{}{}", convolves() ? "bluestein " : "", fmt::join(radices, "x"));
}

} // namespace ingot::fft
