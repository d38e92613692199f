#include "Ops/Fft.h"

#include "Support/Arithmetic.h"
#include "Support/ThreadPool.h"

#include <algorithm>
#include <bit>
#include <complex>
#include <numbers>

namespace ingot {
namespace {

using Numbers = std::vector<std::complex<double>>;

/// The forward transform in f64, by the plainest fast way: radix 2, under Bluestein's convolution
/// for other lengths.
class Reference {
public:
  explicit Reference(size_t length)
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

  Numbers transform(Numbers x) const {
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

private:
  static std::complex<double> rootOfUnity(size_t k, size_t n) {
    return std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(n));
  }

  Numbers byHalves(Numbers x) const {
    Numbers next(points_);
    size_t half = points_ / 2;
    for (size_t run = 1; run < points_; run *= 2, x.swap(next)) {
      for (size_t k = 0; k < half; ++k) {
        size_t first = k / run * run;
        next[k + first] = x[k] + x[k + half];
        next[k + first + run] = (x[k] - x[k + half]) * roots_[first];
      }
    }
    return x;
  }

  size_t points_;
  Numbers roots_, chirp_, filter_;
};

} // namespace

Types Fft::infer(const Types &operands) const {
  const Shape &shape = operands[0].shape();
  require(operands[0].kind() == ElemKind::F32 && shape.size() >= 2 && shape.back() == 2,
          "needs pairs of f32 along a last axis");
  require(axis >= 0 && axis < std::ssize(shape) - 1, "there is no axis {} to transform", axis);
  for (const Shape &cuts : {operandCuts, resultCuts})
    require(cuts.empty() || (cuts.front() == 0 && cuts.back() == shape[axis] &&
                             std::ranges::adjacent_find(cuts, std::greater_equal()) == cuts.end()),
            "the cuts {} do not rise from 0 to {}", toString(cuts), shape[axis]);
  return operands;
}

int64_t Fft::countOperations(const Node &node) const {
  const Type &type = node.result().type();
  auto length = static_cast<double>(std::max<int64_t>(type.shape()[axis], 1));
  return std::llround(2.5 * static_cast<double>(type.size()) * std::log2(length));
}

void Fft::evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const {
  if (operands[0].size() == 0)
    return;
  std::span<const int64_t> shape = operands[0].shape();
  int64_t length = shape[axis];
  int64_t outer = product(shape.first(axis));
  int64_t inner = product(shape.subspan(axis + 1));
  auto offsetOf = [&](const Shape &cuts, int64_t line, int64_t position) {
    auto next = std::ranges::upper_bound(cuts, position);
    int64_t first = cuts.empty() ? 0 : next[-1];
    int64_t count = cuts.empty() ? length : *next - first;
    return (first * outer + 2 * line / inner * count + position - first) * inner + 2 * line % inner;
  };

  // The inverse is the forward transform with the two parts swapped.
  int real = inverse ? 1 : 0;
  int imaginary = 1 - real;
  Reference reference(length);
  std::span<const float> from = operands[0].elements<float>();
  std::span<float> to = results[0].elements<float>();
  parallelFor(outer * inner / 2, [&](int64_t line) {
    Numbers numbers;
    for (int64_t position = 0; position < length; ++position) {
      int64_t offset = offsetOf(operandCuts, line, position);
      numbers.emplace_back(from[offset + real], from[offset + imaginary]);
    }
    for (int64_t position = 0; std::complex<double> number : reference.transform(numbers)) {
      int64_t offset = offsetOf(resultCuts, line, position++);
      to[offset + real] = static_cast<float>(number.real());
      to[offset + imaginary] = static_cast<float>(number.imag());
    }
  });
}

} // namespace ingot
