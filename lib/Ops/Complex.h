// Kernels know no complex numbers. They compute on "pairs": f32 with the real and the imaginary
// part along a last axis of extent 2.
#pragma once

#include "Ops/Operator.h"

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

/// The type of the pairs for an array of this shape.
Type pairsFor(Shape shape);
/// The elements of a complex64 tensor, shared, as pairs.
Tensor pairsOf(const Tensor &complex);

/// From any real kind.
Value pairsFromReal(Value x);
/// From f32 parts of one shape.
Value pairsFromParts(Value real, Value imaginary);
Value realPart(Value pairs);
Value imaginaryPart(Value pairs);
Value conjugatePairs(Value pairs);

} // namespace ingot
