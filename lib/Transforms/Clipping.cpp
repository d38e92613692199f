#include "Transforms/Clipping.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

namespace ingot {
namespace {

constexpr double keptShare = 0.9999;

/// The histogram of the magnitudes, up to its last bin that is in use.
std::vector<double> magnitudes(const Distribution &distribution) {
  constexpr int64_t zero = Distribution::binsPerSign;
  std::vector<double> counts;
  for (int64_t bin = 0; bin < zero; ++bin)
    counts.push_back(
        static_cast<double>(distribution.counts[zero + bin] + distribution.counts[zero - 1 - bin]));
  while (!counts.empty() && counts.back() == 0)
    counts.pop_back();
  return counts;
}

size_t binsForPercentile(const std::vector<double> &counts) {
  std::vector<double> below(counts.size());
  std::partial_sum(counts.begin(), counts.end(), below.begin());
  return std::ranges::lower_bound(below, keptShare * below.back()) - below.begin() + 1;
}

/// The Kullback-Leibler divergence from the histogram, clipped to `bins`, to its image in `levels`.
double divergence(std::span<const double> counts, size_t bins, size_t levels) {
  double kept = std::reduce(counts.begin(), counts.begin() + bins);
  double clipped = std::reduce(counts.begin() + bins, counts.end());
  double sum = 0;
  for (size_t level = 0; level < levels; ++level) {
    size_t first = level * bins / levels;
    std::span<const double> merged = counts.subspan(first, (level + 1) * bins / levels - first);
    auto used =
        static_cast<double>(std::ranges::count_if(merged, [](double count) { return count > 0; }));
    double q =
        std::reduce(merged.begin(), merged.end()) / std::max(used, 1.0) / std::max(kept, 1.0);
    for (size_t bin = first; bin < first + merged.size(); ++bin)
      if (double p = (counts[bin] + (bin + 1 == bins ? clipped : 0)) / (kept + clipped); p > 0)
        sum += p * std::log(p / q);
  }
  return sum;
}

size_t binsForLeastDivergence(const std::vector<double> &counts, size_t levels) {
  size_t best = counts.size();
  double least = INFINITY;
  for (size_t bins = counts.size(); bins >= levels; --bins)
    if (double loss = divergence(counts, bins, levels); loss < least) {
      least = loss;
      best = bins;
    }
  return best;
}

} // namespace

double clippingThreshold(const Distribution &distribution, Calibration calibration) {
  std::vector<double> counts = magnitudes(distribution);
  if (calibration == Calibration::None || counts.empty())
    return INFINITY;
  size_t bins = calibration == Calibration::Percentile
                    ? binsForPercentile(counts)
                    : binsForLeastDivergence(counts, distribution.min < 0 ? 128 : 256);
  return static_cast<double>(bins) * distribution.binWidth;
}

} // namespace ingot
