#include "Ops/ReferenceFft.h"

#include <algorithm>
#include <bit>
#include <numbers>

namespace ingot {
namespace {

std::complex<double> rootOfUnity(size_t k, size_t n) {
  return std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(n));
}

} // namespace

ReferenceFft::ReferenceFft(size_t length)
    : points_(std::has_single_bit(length) ? length : std::bit_ceil(2 * length)) {
  for (size_t k = 0; k < points_ / 2; ++k)
    roots_.push_back(rootOfUnity(k, points_));
  if (points_ == length)
    return;
  filter_.resize(points_);
  for (size_t k = 0; k < length; ++k) {
    chirp_.push_back(rootOfUnity(k * k % (2 * length), 2 * length));
    filter_[k] = filter_[(points_ - k) % points_] = std::conj(chirp_[k]);
  }
  filter_ = byHalves(filter_);
}

ReferenceFft::Numbers ReferenceFft::transform(Numbers x) const {
  if (chirp_.empty())
    return byHalves(std::move(x));
  std::ranges::transform(x, chirp_, x.begin(), std::multiplies());
  x.resize(points_);
  x = byHalves(std::move(x));
  for (size_t k = 0; k < points_; ++k)
    x[k] = std::conj(x[k] * filter_[k]);
  x = byHalves(std::move(x));
  x.resize(chirp_.size());
  for (size_t k = 0; k < x.size(); ++k)
    x[k] = std::conj(x[k]) * chirp_[k] / static_cast<double>(points_);
  return x;
}

ReferenceFft::Numbers ReferenceFft::byHalves(Numbers x) const {
  Numbers next(points_);
  size_t half = points_ / 2;
  for (size_t run = 1; run < points_; run *= 2, x.swap(next)) {
    for (size_t first = 0; first < half; first += run) {
      for (size_t k = first; k < first + run; ++k) {
        next[k + first] = x[k] + x[k + half];
        next[k + first + run] = (x[k] - x[k + half]) * roots_[first];
      }
    }
  }
  return x;
}

} // namespace ingot
