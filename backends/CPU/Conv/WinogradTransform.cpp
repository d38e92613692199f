#include "CPU/Conv/WinogradTransform.h"

#include <array>

namespace ingot::cpu::winograd {
namespace {

/// Applies `transform`, which takes a function from position to value, down the columns of a square
/// and then along the rows.
template <int Side, typename At, typename Put, typename Transform>
void alongBothAxes(At at, Put put, Transform transform) {
  auto column = [&](int x) { return transform([&](int y) { return at(y * Side + x); }); };
  auto columns = [&]<int... X>(std::integer_sequence<int, X...>) {
    return std::array{column(X)...};
  }(std::make_integer_sequence<int, Side>());
  for (size_t y = 0; y < columns[0].size(); ++y)
    for (const auto &value : transform([&](int x) { return columns[x][y]; }))
      put(value);
}

template <typename Transform>
std::vector<Vec> transformVectors(const std::vector<Vec> &square, Transform transform) {
  std::vector<Vec> result;
  alongBothAxes<windowSide>([&](int index) { return square[index]; },
                            [&](Vec value) { result.push_back(value); }, transform);
  return result;
}

template <typename From, typename To>
Tensor transformWeightsTo(ElemKind kind, const Tensor &weights, double factor) {
  int64_t outputs = weights.shape()[1];
  int64_t inputs = weights.shape()[3];
  Tensor result({kind, {1, outputs, points, inputs}});
  const From *source = weights.elements<From>().data();
  To *target = result.elements<To>().data();
  for (int64_t output = 0; output < outputs; ++output)
    for (int64_t input = 0; input < inputs; ++input) {
      int64_t point = output * points;
      alongBothAxes<3>(
          [&](int tap) { return static_cast<double>(source[(output * 9 + tap) * inputs + input]); },
          [&](double value) { target[point++ * inputs + input] = static_cast<To>(value * factor); },
          [](auto w) {
            return std::array{2 * w(0), w(0) + w(1) + w(2), w(0) - w(1) + w(2), 2 * w(2)};
          });
    }
  return result;
}

} // namespace

Tensor transformWeights(const Tensor &weights) {
  return weights.kind() == ElemKind::I8
             ? transformWeightsTo<int8_t, int16_t>(ElemKind::I16, weights, 1)
             : transformWeightsTo<float, float>(ElemKind::F32, weights, 0.25);
}

std::vector<Vec> transformInput(const std::vector<Vec> &window) {
  return transformVectors(window, [](auto x) {
    return std::array{x(0) - x(2), x(1) + x(2), x(2) - x(1), x(1) - x(3)};
  });
}

std::vector<Vec> transformSums(const std::vector<Vec> &sums) {
  std::vector<Vec> square = transformVectors(
      sums, [](auto s) { return std::array{s(0) + s(1) + s(2), s(1) - s(2) - s(3)}; });
  for (Vec &sum : square)
    if (sum.kind == ElemKind::I32)
      sum = sum >> 2;
  return square;
}

} // namespace ingot::cpu::winograd
