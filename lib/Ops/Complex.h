// Between complex64 and its pairs of f32, in a graph.
#pragma once

#include "Ops/Operator.h"
#include "Tensor/Pairs.h"

namespace ingot {

/// complex64[...] as f32[..., 2], or the other way. The bytes are the same, so it costs nothing at
/// run time.
struct Reinterpret final : Primitive {
  std::string_view kind() const override { return "Reinterpret"; }
  size_t operandCount() const override { return 1; }
  Types infer(const Types &operands) const override;
  void evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const override;
};

inline bool isComplex(Value value) { return value.kind() == ElemKind::Complex64; }

/// Appends a Reinterpret.
Value reinterpret(Value value);

/// From any real kind.
Value pairsFromReal(Value x);
/// From f32 parts of one shape.
Value pairsFromParts(Value real, Value imaginary);
Value realPart(Value pairs);
Value imaginaryPart(Value pairs);
Value conjugatePairs(Value pairs);

/// The pairs of the operand of a method of Builder. Throws if it is not complex.
Value pairsOperand(Builder &b, Value z, std::string_view method);

} // namespace ingot
