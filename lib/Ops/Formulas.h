// Elementwise arithmetic that reads like mathematics. Each function appends to its operands' graph.
#pragma once

#include "Ops/Elementwise.h"

namespace ingot {

inline Builder builderOf(Value value) { return Builder(*value.node().graph); }

/// A value, or a number that takes the element kind of the value beside it.
struct Operand {
  Value value;
  double number = 0;

  Operand(Value value) : value(value) {}
  Operand(double number) : number(number) {}
};

/// At least one operand is a value.
Value apply(Opcode opcode, const std::vector<Operand> &operands);

inline Value operator+(Operand a, Operand b) { return apply(Opcode::Add, {a, b}); }
inline Value operator-(Operand a, Operand b) { return apply(Opcode::Sub, {a, b}); }
inline Value operator*(Operand a, Operand b) { return apply(Opcode::Mul, {a, b}); }
/// Integers round towards zero.
inline Value operator/(Operand a, Operand b) { return apply(Opcode::Div, {a, b}); }
inline Value operator-(Value x) { return apply(Opcode::Neg, {x}); }
inline Value maximum(Operand a, Operand b) { return apply(Opcode::Max, {a, b}); }
inline Value minimum(Operand a, Operand b) { return apply(Opcode::Min, {a, b}); }
inline Value clamp(Value x, Operand low, Operand high) { return minimum(maximum(x, low), high); }

// On bool, and bit by bit on integers.
inline Value operator&(Operand a, Operand b) { return apply(Opcode::And, {a, b}); }
inline Value operator|(Operand a, Operand b) { return apply(Opcode::Or, {a, b}); }
inline Value operator^(Operand a, Operand b) { return apply(Opcode::Xor, {a, b}); }
inline Value logicalNot(Value x) { return x ^ 1; }

inline Value equal(Operand a, Operand b) { return apply(Opcode::Equal, {a, b}); }
inline Value less(Operand a, Operand b) { return apply(Opcode::Less, {a, b}); }
inline Value greater(Operand a, Operand b) { return less(b, a); }
Value lessOrEqual(Operand a, Operand b);
inline Value isNaN(Value x) { return logicalNot(equal(x, x)); }
/// At least one of `a` and `b` is a value.
inline Value select(Value condition, Operand a, Operand b) {
  return apply(Opcode::Select, {condition, a, b});
}

inline Value cast(Value x, ElemKind kind) { return builderOf(x).cast(x, kind); }
/// f16 and bf16 as f32, for a formula whose steps could overflow or lose too much in 16 bits.
inline Value widened(Value x) { return cast(x, arithmeticKind(x.kind())); }

inline Value abs(Value x) { return apply(Opcode::Abs, {x}); }
inline Value sqrt(Value x) { return apply(Opcode::Sqrt, {x}); }
inline Value exp(Value x) { return apply(Opcode::Exp, {x}); }
inline Value log(Value x) { return apply(Opcode::Log, {x}); }
inline Value sin(Value x) { return apply(Opcode::Sin, {x}); }
inline Value cos(Value x) { return apply(Opcode::Cos, {x}); }
inline Value atan(Value x) { return apply(Opcode::Atan, {x}); }
inline Value erf(Value x) { return apply(Opcode::Erf, {x}); }
inline Value tanh(Value x) { return apply(Opcode::Tanh, {x}); }
/// Ties go to even.
inline Value round(Value x) { return apply(Opcode::Round, {x}); }
inline Value floor(Value x) { return apply(Opcode::Floor, {x}); }
inline Value ceil(Value x) { return -floor(-x); }

Value sign(Value x);
Value sigmoid(Value x);
/// log(1 + x) and exp(x) - 1, also where x is tiny.
Value log1p(Value x);
Value expm1(Value x);
/// log(1 + exp(x))
Value softplus(Value x);
/// As C's pow, in the kind of `base`. The exponent may have another kind.
Value pow(Value base, Operand exponent);

} // namespace ingot
