#include "Transforms/Profile.h"

#include "Support/ThreadPool.h"
#include "Tensor/Elements.h"

#include <algorithm>

namespace ingot {
namespace {

constexpr int64_t binsPerSign = Distribution::binsPerSign;

/// Makes the bins wide enough to hold `magnitude`.
void widen(Distribution &distribution, double magnitude) {
  double width = std::ldexp(2.0 / binsPerSign, std::ilogb(magnitude));
  if (width <= distribution.binWidth)
    return;
  std::vector<uint64_t> merged(2 * binsPerSign);
  for (int64_t bin = -binsPerSign; bin < binsPerSign; ++bin) {
    double start = static_cast<double>(bin) * distribution.binWidth;
    merged[binsPerSign + std::lround(std::floor(start / width))] +=
        distribution.counts[binsPerSign + bin];
  }
  distribution.binWidth = width;
  distribution.counts = std::move(merged);
}

} // namespace

void Distribution::observe(const Tensor &tensor) {
  const Tensor floats = convertTo(ElemKind::F32, tensor);
  float low = min;
  float high = max;
  for (float x : floats.elements<float>()) {
    if (!std::isfinite(x))
      fail(ErrorCode::InvalidArgument, "the calibration data gives it the value {}",
           std::isnan(x) ? "NaN" : "infinity");
    low = std::min(low, x);
    high = std::max(high, x);
  }
  min = low;
  max = high;
  if (min == max)
    return;
  widen(*this, std::max(-min, max));
  double binsPerUnit = 1 / binWidth;
  for (float x : floats.elements<float>()) {
    double position = x * binsPerUnit;
    auto bin = static_cast<int64_t>(position);
    counts[binsPerSign + bin - (position < static_cast<double>(bin))] += x != 0;
  }
}

void Profile::observe(const std::map<std::string, Tensor> &samples) {
  std::vector<const std::pair<const std::string, Tensor> *> entries;
  for (const auto &entry : samples) {
    tensors.try_emplace(entry.first);
    entries.push_back(&entry);
  }
  parallelFor(std::ssize(entries), [&](int64_t index) {
    const std::string &name = entries[index]->first;
    withContext("tensor " + quote(name), [&] { tensors.at(name).observe(entries[index]->second); });
  });
}

} // namespace ingot
