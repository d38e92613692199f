#pragma once

#include "Ops/Operator.h"

namespace ingot {

// clang-format off
enum class Opcode : uint8_t {
  Add, Sub, Mul, Div, Max, Min, Neg, Abs,
  Sqrt, Exp, Log, Sin, Cos, Atan, Tanh, Erf, Round, Floor,
  And, Or, Xor, ShiftLeft, ShiftRight,
  Equal, Less, Select, Cast,
};
// clang-format on

std::string_view toString(Opcode opcode);

/// The meaning of an opcode on double, int64_t or uint64_t. A unary one ignores `b`, and Select is
/// not among them. Integers wrap, and give 0 when divided by zero or shifted out of range. Max and
/// Min give NaN if either operand is NaN.
template <typename Wide>
Wide applyOpcode(Opcode opcode, Wide a, Wide b);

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
