#include "CPU/Functions.h"

#include <array>
#include <cmath>
#include <numbers>
#include <utility>

namespace ingot::cpu {
namespace {

struct FloatFormat {
  ElemKind bitsKind;
  int fractionBits;
  int exponentBias;
};

FloatFormat formatOf(Vec x) {
  return x.kind == ElemKind::F32 ? FloatFormat{ElemKind::I32, 23, 127}
                                 : FloatFormat{ElemKind::I64, 52, 1023};
}

Vec call(const char *intrinsic, const std::vector<Vec> &operands) {
  return operands[0].emitter->intrinsic(intrinsic, operands[0].kind, operands[0].lanes, operands);
}

/// The length of a series that is exact to the last place, in f32 and in f64.
int termsFor(Vec x, int inF32, int inF64) { return x.kind == ElemKind::F32 ? inF32 : inF64; }

double inverseFactorial(int n) { return 1 / std::tgamma(n + 1); }
double alternating(int n) { return n % 2 == 0 ? 1 : -1; }

/// The sum of coefficient(n) * x^n.
Vec polynomial(Vec x, int terms, FunctionRef<double(int)> coefficient) {
  Emitter &k = *x.emitter;
  Vec sum = k.constantLike(x, coefficient(terms - 1));
  for (int power = terms - 2; power >= 0; --power)
    sum = multiplyAdd(sum, x, k.constantLike(x, coefficient(power)));
  return sum;
}

/// The polynomial that agrees with `function` at the Chebyshev nodes between `low` and `high`.
Vec interpolate(Vec x, double low, double high, int terms, FunctionRef<double(double)> function) {
  Emitter &k = *x.emitter;
  auto coefficient = [&](int degree) {
    double sum = 0;
    for (int node = 0; node < terms; ++node) {
      double angle = std::numbers::pi * (node + 0.5) / terms;
      sum += function(std::lerp(low, high, (std::cos(angle) + 1) / 2)) * std::cos(degree * angle);
    }
    return k.constantLike(x, (degree == 0 ? 1 : 2) * sum / terms);
  };
  Vec scale = k.constantLike(x, 2 / (high - low));
  Vec t = multiplyAdd(x, scale, k.constantLike(x, (low + high) / (low - high)));
  Vec twice = t + t;
  // Clenshaw's recurrence.
  Vec next = k.constantLike(x, 0);
  Vec afterNext = next;
  for (int degree = terms - 1; degree >= 0; --degree)
    afterNext = std::exchange(
        next, multiplyAdd(degree == 0 ? t : twice, next, coefficient(degree) - afterNext));
  return next;
}

/// min(x, limit), and NaN for NaN.
Vec atMost(Vec x, double limit) {
  Vec bound = x.emitter->constantLike(x, limit);
  return x.emitter->select(bound < x, bound, x);
}

/// NaN passes through.
Vec clamped(Vec x, double low, double high) {
  Vec bound = x.emitter->constantLike(x, low);
  return atMost(x.emitter->select(x < bound, bound, x), high);
}

/// x * p(x^2) / q(x^2), for an odd function that levels off at 1. The ratio is above 1 at `limit`,
/// so large arguments give exactly 1. The coefficients minimize the largest relative error.
Vec levellingRatio(Vec x, double limit, std::span<const double> p, std::span<const double> q) {
  x = clamped(x, -limit, limit);
  Vec square = x * x;
  auto series = [&](std::span<const double> coefficients) {
    return polynomial(square, static_cast<int>(coefficients.size()),
                      [&](int i) { return coefficients[i]; });
  };
  Vec numerator = x * series(p);
  return clamped(numerator / series(q), -1, 1);
}

/// The coefficients of the polynomial that agrees with (exp(r) - 1) / r at the Chebyshev nodes
/// between 0 and ln(2).
std::vector<long double> exponentialSeries(int terms) {
  std::vector<long double> nodes(terms);
  std::vector<long double> series(terms);
  for (int i = 0; i < terms; ++i) {
    nodes[i] = std::numbers::ln2 / 2 * (1 - std::cos(std::numbers::pi * (i + 0.5) / terms));
    series[i] = std::expm1(nodes[i]) / nodes[i];
  }
  // Newton's divided differences, which are then multiplied out.
  for (int order = 1; order < terms; ++order)
    for (int i = terms - 1; i >= order; --i)
      series[i] = (series[i] - series[i - 1]) / (nodes[i] - nodes[i - order]);
  for (int node = terms - 2; node >= 0; --node)
    for (int i = node; i < terms - 1; ++i)
      series[i] -= nodes[node] * series[i + 1];
  return series;
}

/// sin(x + quarters * pi / 2). It works in f64, which keeps its accuracy for x up to a million.
Vec shiftedSine(Vec argument, int quarters) {
  Emitter &k = *argument.emitter;
  Vec x = k.cast(argument, ElemKind::F64);
  auto number = [&](double value) { return k.constantLike(x, value); };
  Vec shifter = number(0x1.8p52);
  Vec shifted = x * number(2 * std::numbers::inv_pi) + shifter;
  Vec n = shifted - shifter;
  // pi / 2 in parts of 33 bits, whose products with n are exact.
  for (double part : {0x1.921fb544p0, 0x1.0b4611a6p-34, 0x1.3198a2e037073p-69})
    x = multiplyAdd(n, number(-part), x);

  Vec square = x * x;
  int terms = termsFor(argument, 6, 9);
  Vec sine = x * polynomial(square, terms,
                            [](int i) { return alternating(i) * inverseFactorial(2 * i + 1); });
  Vec cosine =
      polynomial(square, terms, [](int i) { return alternating(i) * inverseFactorial(2 * i); });
  Vec quadrant = k.bitcast(shifted, ElemKind::I64);
  quadrant = quadrant + k.constantLike(quadrant, quarters);
  auto hasBit = [&](int bit) {
    Vec mask = k.constantLike(quadrant, bit);
    return isEqual(quadrant & mask, mask);
  };
  Vec size = k.select(hasBit(1), cosine, sine);
  Vec negated = -size;
  return k.cast(k.select(hasBit(2), negated, size), argument.kind);
}

/// Long division, which rounds as the instruction would. Denormals count as zero.
Vec squareRootByBits(Vec x) {
  Emitter &k = *x.emitter;
  FloatFormat format = formatOf(x);
  Vec bits = k.bitcast(x, format.bitsKind);
  Vec zero = k.constantLike(bits, 0);
  Vec one = k.constantLike(bits, 1);
  Vec leadingBit = one << format.fractionBits;
  Vec exponent = (bits >> format.fractionBits) - k.constantLike(bits, format.exponentBias);
  Vec significand = (bits & (leadingBit - one)) | leadingBit;

  // The root has one more bit than the result, and is never halfway between two results.
  Variable remainder(significand << (one + (exponent & one)));
  Variable root(zero);
  Variable bit(leadingBit << 1);
  k.loop(format.fractionBits + 2, [&](Int) {
    Vec digit = bit.get();
    Vec before = root.get();
    Vec rest = remainder.get();
    Vec trial = (before << 1) + digit;
    Vec isTooLarge = rest < trial;
    remainder.set(k.select(isTooLarge, rest, rest - trial) << 1);
    root.set(k.select(isTooLarge, before, before + digit));
    bit.set(digit >> 1);
  });
  Vec scale = (exponent >> 1) + k.constantLike(bits, format.exponentBias - 1);
  Vec rounded = (root.get() + one) >> 1;
  Vec result = k.bitcast(rounded + (scale << format.fractionBits), x.kind);

  result = k.select(x < k.constantLike(x, INFINITY), result, x);
  result = k.select(bits < zero, k.constantLike(x, NAN), result);
  Vec signedZero = call("llvm.copysign", {k.constantLike(x, 0), x});
  return k.select(k.bitcast(absolute(x), format.bitsKind) < leadingBit, signedZero, result);
}

} // namespace

Vec multiplyAdd(Vec a, Vec b, Vec c) { return call("llvm.fmuladd", {a, b, c}); }
Vec absolute(Vec x) { return call("llvm.fabs", {x}); }
Vec sine(Vec x) { return shiftedSine(x, 0); }
Vec cosine(Vec x) { return shiftedSine(x, 1); }

Vec squareRoot(Vec x) {
  bool hasInstruction = byteSize(x.kind) <= x.emitter->target().floatBytes;
  return hasInstruction ? call("llvm.sqrt", {x}) : squareRootByBits(x);
}

Vec roundToEven(Vec x) {
  Emitter &k = *x.emitter;
  if (k.target().roundsToEven)
    return call("llvm.roundeven", {x});
  Vec fractionless = k.constantLike(x, std::ldexp(1, formatOf(x).fractionBits));
  Vec size = call("llvm.fabs", {x});
  Vec rounded = call("llvm.copysign", {size + fractionless - fractionless, x});
  return k.select(size < fractionless, rounded, x);
}

Vec roundDown(Vec x) {
  Emitter &k = *x.emitter;
  Vec nearest = roundToEven(x);
  Vec below = nearest - k.constantLike(x, 1);
  return k.select(x < nearest, below, nearest);
}

// exp(x) = 2^n * exp(r), with n = floor(x / ln(2)). So 2^n is a normal number whenever the result
// is.
Vec exponential(Vec x) {
  Emitter &k = *x.emitter;
  FloatFormat format = formatOf(x);
  auto number = [&](double value) { return k.constantLike(x, value); };
  // At these limits the bits of 2^n are those of zero and of infinity.
  x = clamped(x, (0.5 - format.exponentBias) * std::numbers::ln2,
              (1.5 + format.exponentBias) * std::numbers::ln2);

  // Beside this constant there is no fraction, so the sum's low bits hold the exponent of 2^n.
  Vec shifter = number(std::ldexp(1.5, format.fractionBits) + format.exponentBias);
  Vec almostHalf = number(std::ldexp(1, -format.fractionBits - 2) - 0.5); // Keeps exp(0) exact.
  Vec shifted = multiplyAdd(x, number(std::numbers::log2e), almostHalf) + shifter;
  Vec n = shifted - shifter;
  // The first part of ln(2) is so short that its product with n is exact.
  constexpr double ln2High = 0x1.62ep-1;
  constexpr double ln2Low = 3.1946184945309417232e-05;
  Vec r = multiplyAdd(n, number(-ln2Low), multiplyAdd(n, number(-ln2High), x));

  int terms = termsFor(x, 6, 12);
  std::vector<long double> series = exponentialSeries(terms);
  Vec fraction = polynomial(r, terms + 1,
                            [&](int i) { return i == 0 ? 1 : static_cast<double>(series[i - 1]); });
  return fraction * k.bitcast(k.bitcast(shifted, format.bitsKind) << format.fractionBits, x.kind);
}

// log(2^e * m) = e * ln(2) + 2 * atanh((m - 1) / (m + 1)), with m between sqrt(1/2) and sqrt(2).
Vec logarithm(Vec x) {
  Emitter &k = *x.emitter;
  FloatFormat format = formatOf(x);
  auto number = [&](double value) { return k.constantLike(x, value); };
  Vec bits = k.bitcast(x, format.bitsKind);
  Vec e =
      (bits - k.bitcast(number(std::numbers::sqrt2 / 2), format.bitsKind)) >> format.fractionBits;
  Vec m = k.bitcast(bits - (e << format.fractionBits), x.kind);
  Vec numerator = m - number(1);
  Vec s = numerator / (m + number(1));
  Vec series = s * polynomial(s * s, termsFor(x, 5, 11), [](int i) { return 2.0 / (2 * i + 1); });
  Vec result =
      multiplyAdd(k.cast(k.cast(e, ElemKind::I32), x.kind), number(std::numbers::ln2), series);
  result = k.select(x < number(INFINITY), result, x);
  result = k.select(x < number(0), number(NAN), result);
  return k.select(isEqual(x, number(0)), number(-INFINITY), result);
}

// atan(x) = pi / 2 - atan(1 / x), and halving the angle twice makes the series short.
Vec arcTangent(Vec x) {
  Emitter &k = *x.emitter;
  Vec one = k.constantLike(x, 1);
  Vec size = absolute(x);
  Vec isLarge = one < size;
  Vec t = k.select(isLarge, one / size, size);
  for (int halving = 0; halving < 2; ++halving)
    t = t / (one + squareRoot(multiplyAdd(t, t, one)));
  Vec angle = t * polynomial(t * t, termsFor(x, 5, 12),
                             [](int i) { return 4 * alternating(i) / (2 * i + 1); });
  return call("llvm.copysign",
              {k.select(isLarge, k.constantLike(x, std::numbers::pi / 2) - angle, angle), x});
}

Vec hyperbolicTangent(Vec x) {
  if (x.kind == ElemKind::F32)
    return levellingRatio(
        x, 10, std::array{1.0, 0.133744791, 0.00348781538, 2.0481255e-05, 1.31776083e-08},
        std::array{1.0, 0.467077941, 0.0258474052, 0.000327292713, 7.70408292e-07});
  // g / (g + 2), where g = exp(2x) - 1 comes from its series if subtracting would cancel.
  Emitter &k = *x.emitter;
  Vec size = atMost(absolute(x), 20);
  Vec y = size + size;
  Vec small = y * polynomial(y, 15, [](int i) { return inverseFactorial(i + 1); });
  Vec large = exponential(y) - k.constantLike(x, 1);
  Vec g = k.select(y < k.constantLike(x, 0.5), small, large);
  return call("llvm.copysign", {g / (g + k.constantLike(x, 2)), x});
}

Vec errorFunction(Vec x) {
  if (x.kind == ElemKind::F32)
    return levellingRatio(
        x, 4.25,
        std::array{1.12837911, 0.193544909, 0.0531017296, 0.00388333877, 0.000284566049,
                   1.98678686e-06},
        std::array{1.0, 0.504857242, 0.115349941, 0.0152072404, 0.00118557038, 3.74202282e-05});
  // Its series below 1. Above, erfc(x) * exp(x^2) is smooth in 1 / x.
  Emitter &k = *x.emitter;
  Vec one = k.constantLike(x, 1);
  constexpr double saturation = 6;
  Vec size = atMost(absolute(x), saturation);
  Vec square = size * size;
  Vec small =
      size * polynomial(square, 18, [](int i) {
        return 2 * std::numbers::inv_sqrtpi * alternating(i) * inverseFactorial(i) / (2 * i + 1);
      });
  Vec scaled = interpolate(one / size, 1 / saturation, 1, 24,
                           [](double t) { return std::erfc(1 / t) * std::exp(1 / (t * t)); });
  Vec large = one - scaled * exponential(-square);
  return call("llvm.copysign", {k.select(size < one, small, large), x});
}

} // namespace ingot::cpu
