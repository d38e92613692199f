#include "Ops/Spectra.h"

#include "Ops/Arrays.h"
#include "Ops/Complex.h"
#include "Ops/Fft.h"

#include <algorithm>

namespace ingot {
namespace {

/// Counted from the front, in the order given.
Shape resolveAxes(Value pairs, const Shape &axes) {
  require(!axes.empty(), "needs an axis to transform");
  Shape resolved;
  for (int64_t given : axes) {
    auto axis = static_cast<int64_t>(resolveAxis(given, pairs.rank() - 1));
    require(std::ranges::count(resolved, axis) == 0, "axis {} is listed twice", given);
    require(extent(pairs, axis) > 0, "axis {} is empty", given);
    resolved.push_back(axis);
  }
  return resolved;
}

Value transformAlong(Value pairs, Shape axes, bool inverse) {
  std::ranges::sort(axes);
  if (!inverse)
    std::ranges::reverse(axes);
  for (int64_t axis : axes)
    pairs = pairs.node().graph->apply(Fft(axis, inverse), {pairs});
  return pairs;
}

double countPoints(Value pairs, const Shape &axes) {
  double points = 1;
  for (int64_t axis : axes)
    points *= static_cast<double>(extent(pairs, axis));
  return points;
}

/// Each frequency stands for its conjugate too, unless it is its own.
Tensor weightsOfHalf(int64_t frequencies, int64_t length, double points) {
  Tensor weights({ElemKind::F32, {frequencies}});
  for (int64_t frequency = 0; float &weight : weights.elements<float>()) {
    weight = static_cast<float>((2 * frequency % length == 0 ? 1 : 2) / points);
    ++frequency;
  }
  return weights;
}

/// Names the Builder's method and its operand in an error of `transform`.
template <typename Transform>
Value onPairs(Builder &b, std::string_view method, Value z, Transform transform) {
  Value pairs = pairsOperand(b, z, method);
  return withContext(fmt::format("{}({})", method, z.type()), [&] { return transform(pairs); });
}

} // namespace

Value spectrumOf(Value pairs, const Shape &axes) {
  return transformAlong(pairs, resolveAxes(pairs, axes), false);
}

Value signalOf(Value spectrum, const Shape &axes) {
  Shape resolved = resolveAxes(spectrum, axes);
  return transformAlong(spectrum, resolved, true) * (1 / countPoints(spectrum, resolved));
}

Value halfSpectrumOf(Value pairs, const Shape &axes) {
  Shape others = resolveAxes(pairs, axes);
  int64_t halved = others.back();
  others.pop_back();
  Value whole = transformAlong(pairs, {halved}, false);
  return transformAlong(slice(whole, halved, 0, extent(pairs, halved) / 2 + 1), others, false);
}

Value realSignalOf(Value halfSpectrum, const Shape &axes, int64_t length) {
  require(length > 0, "the length must be positive, not {}", length);
  Shape others = resolveAxes(halfSpectrum, axes);
  int64_t halved = others.back();
  others.pop_back();
  int64_t frequencies = std::min(extent(halfSpectrum, halved), length / 2 + 1);
  Value half = slice(halfSpectrum, halved, 0, frequencies);
  double points = countPoints(half, others) * static_cast<double>(length);
  Value weights = builderOf(half).constant(weightsOfHalf(frequencies, length, points));
  // The weights come first, where they fuse with the arithmetic that made the spectrum.
  half = transformAlong(half * alongAxis(weights, halved, half.rank()), others, true);
  Value whole = padAxis(half, halved, 0, length - frequencies);
  return realPart(transformAlong(whole, {halved}, true));
}

Value Builder::fft(Value z, Shape axes) {
  return reinterpret(
      onPairs(*this, "fft", z, [&](Value pairs) { return spectrumOf(pairs, axes); }));
}

Value Builder::inverseFft(Value z, Shape axes) {
  return reinterpret(
      onPairs(*this, "inverseFft", z, [&](Value pairs) { return signalOf(pairs, axes); }));
}

Value Builder::realFft(Value x, Shape axes) {
  require(x.kind() == ElemKind::F32, "realFft needs f32, not {}", x.type());
  Value pairs = reinterpret(cast(x, ElemKind::Complex64));
  return reinterpret(withContext(fmt::format("realFft({})", x.type()),
                                 [&] { return halfSpectrumOf(pairs, axes); }));
}

Value Builder::inverseRealFft(Value z, Shape axes, int64_t length) {
  return onPairs(*this, "inverseRealFft", z,
                 [&](Value pairs) { return realSignalOf(pairs, axes, length); });
}

} // namespace ingot
