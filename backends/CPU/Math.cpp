#include "CPU/Math.h"

#include "CPU/Functions.h"

#include <glog/logging.h>

namespace ingot::cpu {
namespace {

/// `b` where it `wins` or is NaN.
Vec choose(Vec wins, Vec a, Vec b) {
  Emitter &k = *a.emitter;
  Vec chosen = k.select(wins, b, a);
  return isFloat(a.kind) ? k.select(k.isNaN(b), b, chosen) : chosen;
}

Vec magnitude(Vec x) {
  if (isFloat(x.kind))
    return absolute(x);
  Vec negated = -x;
  return x.emitter->select(x < x.emitter->constantLike(x, 0), negated, x);
}

/// The two integer divisors that can trap are kept from the instruction.
Vec quotient(Vec a, Vec b) {
  if (isFloat(a.kind))
    return a / b;
  Emitter &k = *a.emitter;
  Vec isSpecial = isEqual(b, k.constantLike(b, 0));
  isSpecial = isSpecial | isEqual(b, k.constantLike(b, isSignedInteger(b.kind) ? -1 : 0));
  Vec ordinary = a / k.select(isSpecial, k.constantLike(b, 1), b);
  return k.select(isSpecial, a * b, ordinary);
}

Vec shift(Opcode opcode, Vec a, Vec bits) {
  Emitter &k = *a.emitter;
  Vec most = k.constantLike(a, static_cast<double>(8 * byteSize(a.kind) - 1));
  Vec inRange = bits & most;
  Vec shifted = opcode == Opcode::ShiftLeft ? a << inRange : a >> inRange;
  bool keepsSign = opcode == Opcode::ShiftRight && isSignedInteger(a.kind);
  Vec emptied = keepsSign ? a >> most : k.constantLike(a, 0);
  return k.select(isEqual(inRange, bits), shifted, emptied);
}

} // namespace

Vec emitOpcode(Opcode opcode, Vec a, Vec b) {
  // clang-format off
  switch (opcode) {
  case Opcode::Add: return a + b;
  case Opcode::Sub: return a - b;
  case Opcode::Mul: return a * b;
  case Opcode::Div: return quotient(a, b);
  case Opcode::Max: return choose(a < b, a, b);
  case Opcode::Min: return choose(b < a, a, b);
  case Opcode::Neg: return -a;
  case Opcode::Abs: return magnitude(a);
  case Opcode::Sqrt: return squareRoot(a);
  case Opcode::Exp: return exponential(a);
  case Opcode::Log: return logarithm(a);
  case Opcode::Sin: return sine(a);
  case Opcode::Cos: return cosine(a);
  case Opcode::Atan: return arcTangent(a);
  case Opcode::Tanh: return hyperbolicTangent(a);
  case Opcode::Erf: return errorFunction(a);
  case Opcode::Round: return roundToEven(a);
  case Opcode::Floor: return roundDown(a);
  case Opcode::And: return a & b;
  case Opcode::Or: return a | b;
  case Opcode::Xor: return a ^ b;
  case Opcode::ShiftLeft: return shift(opcode, a, b);
  case Opcode::ShiftRight: return shift(opcode, a, b);
  case Opcode::Equal: return a.emitter->cast(isEqual(a, b), ElemKind::U8);
  case Opcode::Less: return a.emitter->cast(a < b, ElemKind::U8);
  case Opcode::Select:
  case Opcode::Cast: break;
  }
  // clang-format on
  LOG(FATAL) << toString(opcode) << " needs more than two operands' values";
}

} // namespace ingot::cpu
