#include "Ops/Complex.h"

#include "Ops/Arrays.h"

#include <algorithm>

namespace ingot {

using enum ElemKind;

Types Reinterpret::infer(const Types &operands) const { return {reinterpret(operands[0])}; }

void Reinterpret::evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const {
  std::ranges::copy(std::span(operands[0].data(), operands[0].type().bytes()), results[0].data());
}

Value reinterpret(Value value) { return value.node().graph->apply(Reinterpret(), {value}); }

Value pairsFromReal(Value x) { return padAxis(unsqueeze(cast(x, F32), -1), -1, 0, 1); }

Value pairsFromParts(Value real, Value imaginary) {
  return concat({unsqueeze(real, -1), unsqueeze(imaginary, -1)}, -1);
}

Value realPart(Value pairs) { return squeeze(slice(pairs, -1, 0, 1), -1); }

Value imaginaryPart(Value pairs) { return squeeze(slice(pairs, -1, 1, 1), -1); }

Value conjugatePairs(Value pairs) {
  Builder b = builderOf(pairs);
  return pairs * constantVector(b, F32, {1, -1});
}

Value pairsOperand(Builder &b, Value z, std::string_view method) {
  require(isComplex(z), "{} needs complex64, not {}", method, z.type());
  return b.graph().apply(Reinterpret(), {z});
}

Value Builder::complex(Value real, Value imaginary) {
  require(real.kind() == F32 && imaginary.kind() == F32, "complex needs f32 parts, not {} and {}",
          real.type(), imaginary.type());
  Shape shape = withContext(fmt::format("complex({}, {})", real.type(), imaginary.type()),
                            [&] { return broadcastShapes(real.shape(), imaginary.shape()); });
  Value pairs = pairsFromParts(broadcastTo(real, shape), broadcastTo(imaginary, shape));
  return graph_.apply(Reinterpret(), {pairs});
}

Value Builder::real(Value z) { return realPart(pairsOperand(*this, z, "real")); }

Value Builder::imaginary(Value z) { return imaginaryPart(pairsOperand(*this, z, "imaginary")); }

Value Builder::conjugate(Value z) {
  return reinterpret(conjugatePairs(pairsOperand(*this, z, "conjugate")));
}

} // namespace ingot
