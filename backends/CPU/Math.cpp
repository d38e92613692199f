#include "CPU/Math.h"

#include <glog/logging.h>

#include <numbers>

namespace ingot::cpu {
namespace {

struct FloatFormat {
  ElemKind bitsKind;
  int fractionBits;
  int exponentBias;
  /// Of the Taylor series that is exact to the last place for arguments up to ln(2) / 2.
  int expDegree;
};

FloatFormat formatOf(Vec x) {
  return x.kind == ElemKind::F32 ? FloatFormat{ElemKind::I32, 23, 127, 7}
                                 : FloatFormat{ElemKind::I64, 52, 1023, 13};
}

Vec call(const char *intrinsic, const std::vector<Vec> &operands) {
  return operands[0].emitter->intrinsic(intrinsic, operands[0].kind, operands[0].lanes, operands);
}

/// `b` where it `wins` or is NaN.
Vec choose(Vec wins, Vec a, Vec b) {
  Emitter &k = *a.emitter;
  Vec chosen = k.select(wins, b, a);
  return isFloat(a.kind) ? k.select(k.isNaN(b), b, chosen) : chosen;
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

/// exp(x) = 2^n * exp(r), with n the integer nearest to x / ln(2).
Vec exponential(Vec x) {
  Emitter &k = *x.emitter;
  FloatFormat format = formatOf(x);
  auto number = [&](double value) { return k.constantLike(x, value); };
  // Beyond the limit the result is zero or infinite anyway. NaN passes through.
  double limit = (format.exponentBias + format.fractionBits + 2) * std::numbers::ln2;
  x = k.select(x < number(-limit), number(-limit), x);
  x = k.select(number(limit) < x, number(limit), x);

  // Beside this constant there is no fraction, so the sum's low bits hold n.
  Vec shifter = number(std::ldexp(1.5, format.fractionBits));
  Vec shifted = multiplyAdd(x, number(std::numbers::log2e), shifter);
  Vec n = shifted - shifter;
  // The first part of ln(2) is so short that its product with n is exact.
  constexpr double ln2High = 0x1.62ep-1;
  constexpr double ln2Low = 3.1946184945309417232e-05;
  Vec r = multiplyAdd(n, number(-ln2Low), multiplyAdd(n, number(-ln2High), x));

  Vec series = number(1 / std::tgamma(format.expDegree + 1));
  for (int power = format.expDegree - 1; power >= 0; --power)
    series = multiplyAdd(series, r, number(1 / std::tgamma(power + 1)));

  // 2^n itself may be out of range, so it is applied in two halves.
  Vec exponent = k.bitcast(shifted, format.bitsKind) - k.bitcast(shifter, format.bitsKind);
  auto powerOfTwo = [&](Vec e) {
    return k.bitcast((e + k.constantLike(e, format.exponentBias)) << format.fractionBits, x.kind);
  };
  Vec half = exponent >> 1;
  series = series * powerOfTwo(half);
  return series * powerOfTwo(exponent - half);
}

Vec magnitude(Vec x) {
  Emitter &k = *x.emitter;
  if (isFloat(x.kind))
    return call("llvm.fabs", {x});
  Vec negated = -x;
  return k.select(x < k.constantLike(x, 0), negated, x);
}

} // namespace

Vec multiplyAdd(Vec a, Vec b, Vec c) { return call("llvm.fmuladd", {a, b, c}); }

Vec emitOpcode(Opcode opcode, Vec a, Vec b) {
  // clang-format off
  switch (opcode) {
  case Opcode::Add: return a + b;
  case Opcode::Sub: return a - b;
  case Opcode::Mul: return a * b;
  case Opcode::Div: return a / b;
  case Opcode::Max: return choose(a < b, a, b);
  case Opcode::Min: return choose(b < a, a, b);
  case Opcode::Neg: return -a;
  case Opcode::Abs: return magnitude(a);
  case Opcode::Sqrt: return call("llvm.sqrt", {a});
  case Opcode::Exp: return exponential(a);
  case Opcode::Round: return roundToEven(a);
  case Opcode::Cast: break;
  }
  // clang-format on
  LOG(FATAL) << "Cast needs the kind of its result";
}

} // namespace ingot::cpu
