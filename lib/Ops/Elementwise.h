#pragma once

#include "Ops/Operator.h"

#include <cmath>

namespace ingot {

enum class Opcode : uint8_t { Add, Sub, Mul, Div, Max, Min, Neg, Abs, Sqrt, Exp, Round, Cast };

std::string_view toString(Opcode opcode);

/// The meaning of each opcode, on double, int64_t or uint64_t. Integers wrap; Max and Min give NaN
/// if either operand is NaN. A unary opcode ignores `b`.
template <typename Wide>
inline Wide applyOpcode(Opcode opcode, Wide a, Wide b) {
  using Wrapping = std::conditional_t<std::is_integral_v<Wide>, uint64_t, Wide>;
  // clang-format off
  switch (opcode) {
  case Opcode::Add: return Wrapping(a) + Wrapping(b);
  case Opcode::Sub: return Wrapping(a) - Wrapping(b);
  case Opcode::Mul: return Wrapping(a) * Wrapping(b);
  case Opcode::Div: return a / b;
  case Opcode::Max: return b > a || std::isnan(b) ? b : a;
  case Opcode::Min: return b < a || std::isnan(b) ? b : a;
  case Opcode::Neg: return -Wrapping(a);
  case Opcode::Abs: return std::signbit(a) ? -Wrapping(a) : Wrapping(a);
  case Opcode::Sqrt: return std::sqrt(a);
  case Opcode::Exp: return std::exp(a);
  case Opcode::Round: return std::nearbyint(a);
  case Opcode::Cast: break;
  }
  // clang-format on
  return a;
}

/// Each element of the result comes from the same position of its broadcast operands.
struct Elementwise final : Primitive {
  Opcode opcode;
  /// For Cast. Tensor/Elements.h has the rules of conversion.
  ElemKind to;

  explicit Elementwise(Opcode opcode, ElemKind to = ElemKind::F32) : opcode(opcode), to(to) {}
  std::string_view kind() const override { return toString(opcode); }
  Attributes attributes() override;
  size_t operandCount() const override;
  Types infer(const Types &operands) const override;
  void evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const override;
};

inline bool hasOpcode(const Node &node, Opcode opcode) {
  const auto *elementwise = node.as<Elementwise>();
  return elementwise && elementwise->opcode == opcode;
}

} // namespace ingot
