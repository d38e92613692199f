#include "CPU/Conv/WinogradTransform.h"

#include "CPU/Functions.h"
#include "Tensor/Kinds.h"

#include <cmath>
#include <numeric>

namespace ingot::cpu {
namespace {

/// For floats, points on both sides of 1 lose far fewer digits than whole ones.
std::vector<double> choosePairs(int points, bool isInteger) {
  if (points <= 4)
    return std::vector<double>(points / 4, 1);
  if (points == 6)
    return isInteger ? std::vector<double>{1, 2} : std::vector{0.625, 1.5};
  return {0.5, 1, 2};
}

/// sum + factor * x
Vec addMultiple(Vec sum, double factor, Vec x) {
  if (std::abs(factor) == 1)
    return factor > 0 ? sum + x : sum - x;
  Emitter &k = *x.emitter;
  if (isFloat(x.kind))
    return multiplyAdd(x, k.constantLike(x, factor), sum);
  Vec multiple = x * k.constantLike(x, std::abs(factor));
  return factor > 0 ? sum + multiple : sum - multiple;
}

Vec addMultiple(std::optional<Vec> sum, double factor, Vec x) {
  return sum           ? addMultiple(*sum, factor, x)
         : factor == 1 ? x
                       : x * x.emitter->constantLike(x, factor);
}

/// The sum of coefficients[i] * values[first + 2 * i], whose last coefficient is 1.
Vec combineAlternate(std::span<const double> coefficients, std::span<const Vec> values,
                     size_t first) {
  Vec sum = values[first + 2 * (coefficients.size() - 1)];
  for (size_t index = 0; index + 1 < coefficients.size(); ++index)
    sum = addMultiple(sum, coefficients[index], values[first + 2 * index]);
  return sum;
}

} // namespace

WinogradAxis::WinogradAxis(int outputs, int taps, bool isInteger)
    : outputs_(outputs), taps_(taps), pairs_(choosePairs(points(), isInteger)) {
  for (int point = 0; isInteger && point < points() - 1; ++point)
    scale_ = std::lcm(scale_, static_cast<int>(divisor(point)));
}

std::vector<double> WinogradAxis::productWithout(size_t pair) const {
  std::vector<double> coefficients = {1};
  for (size_t other = 0; other < pairs_.size(); ++other) {
    if (other == pair)
      continue;
    coefficients.insert(coefficients.begin(), 0);
    for (size_t power = 0; power + 1 < coefficients.size(); ++power)
      coefficients[power] -= pairs_[other] * pairs_[other] * coefficients[power + 1];
  }
  return coefficients;
}

double WinogradAxis::valueOf(int point) const {
  return point == 0 ? 0 : pairs_[(point - 1) / 2] * (point % 2 == 1 ? 1 : -1);
}

double WinogradAxis::divisor(int point) const {
  double differences = 1;
  for (int other = 0; other < points() - 1; ++other)
    differences *= other == point ? 1 : valueOf(point) - valueOf(other);
  return differences;
}

// The weight at infinity gets its scale only in the sums, so that it fits in 16 bits.
double WinogradAxis::weightFactor(int point, int tap) const {
  if (point == points() - 1)
    return tap == taps_ - 1;
  return std::pow(valueOf(point), tap) * scale_ / divisor(point);
}

std::vector<Vec> WinogradAxis::transformInput(std::span<const Vec> window) const {
  if (points() == 1)
    return {window[0]};
  std::vector<double> all = productWithout(pairs_.size());
  std::vector<Vec> values = {combineAlternate(all, window, 0)};
  for (size_t pair = 0; pair < pairs_.size(); ++pair) {
    std::vector<double> others = productWithout(pair);
    Vec even = combineAlternate(others, window, 2);
    Vec odd = combineAlternate(others, window, 1);
    for (double point : {pairs_[pair], -pairs_[pair]})
      values.push_back(addMultiple(even, point, odd));
  }
  values.push_back(combineAlternate(all, window, 1));
  return values;
}

std::vector<Vec> WinogradAxis::transformSums(std::span<const Vec> sums) const {
  if (points() == 1)
    return {sums[0]};
  // Even powers weigh the sum of a pair, and odd powers its difference.
  std::array<std::vector<Vec>, 2> halves;
  for (size_t pair = 0; pair < pairs_.size(); ++pair) {
    halves[0].push_back(sums[2 * pair + 1] + sums[2 * pair + 2]);
    halves[1].push_back(sums[2 * pair + 1] - sums[2 * pair + 2]);
  }
  std::vector<Vec> results;
  for (int power = 0; power < outputs_; ++power) {
    std::optional<Vec> sum;
    auto add = [&](double factor, Vec x) { sum = addMultiple(sum, factor, x); };
    if (power == 0)
      add(1, sums.front());
    if (power == outputs_ - 1)
      add(scale_, sums.back());
    for (size_t pair = 0; pair < pairs_.size(); ++pair)
      add(std::pow(pairs_[pair], power), halves[power % 2][pair]);
    results.push_back(*sum);
  }
  return results;
}

std::vector<Vec> WinogradAxis::transformWeights(std::span<const Vec> taps) const {
  std::vector<Vec> weights;
  for (int point = 0; point < points(); ++point) {
    std::optional<Vec> sum;
    for (int tap = 0; tap < taps_; ++tap)
      if (double factor = weightFactor(point, tap); factor != 0)
        sum = addMultiple(sum, factor, taps[tap]);
    weights.push_back(*sum);
  }
  return weights;
}

std::vector<Vec> WinogradAxis::transposeSums(std::span<const Vec> results) const {
  if (points() == 1)
    return {results[0]};
  std::vector<Vec> sums = {results.front()};
  for (double pair : pairs_) {
    std::array halves = {results[0], results[1]};
    for (int power = 2; power < outputs_; ++power)
      halves[power % 2] =
          addMultiple(halves[power % 2], std::pow(pair, power - power % 2), results[power]);
    for (double point : {pair, -pair})
      sums.push_back(addMultiple(halves[0], point, halves[1]));
  }
  sums.push_back(results.back());
  return sums;
}

std::vector<Vec> WinogradAxis::transposeWeights(std::span<const Vec> weights) const {
  std::vector<Vec> taps;
  for (int tap = 0; tap < taps_; ++tap) {
    std::optional<Vec> sum;
    for (int point = 0; point < points(); ++point)
      if (double factor = weightFactor(point, tap); factor != 0)
        sum = addMultiple(sum, factor, weights[point]);
    taps.push_back(*sum);
  }
  return taps;
}

void transformPlane(const WinogradAxis &vertical, const WinogradAxis &horizontal,
                    AxisTransform along, std::array<int, 2> extents,
                    FunctionRef<Vec(int, int)> load, FunctionRef<void(int64_t, Vec)> store) {
  std::vector<std::vector<Vec>> rows;
  for (int x = 0; x < extents[1]; ++x) {
    std::vector<Vec> column;
    for (int y = 0; y < extents[0]; ++y)
      column.push_back(load(y, x));
    column = (vertical.*along)(column);
    rows.resize(column.size());
    for (size_t y = 0; y < column.size(); ++y)
      rows[y].push_back(column[y]);
  }
  for (int64_t position = 0; const std::vector<Vec> &row : rows)
    for (Vec value : (horizontal.*along)(row))
      store(position++, value);
}

} // namespace ingot::cpu
