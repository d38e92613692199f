#include "Ops/Elementwise.h"

#include "Tensor/Elements.h"
#include "Tensor/Indexing.h"

#include <algorithm>
#include <array>

namespace ingot {
namespace {

enum class Domain : uint8_t { Floats, Numbers, Anything };

struct OpcodeFacts {
  std::string_view name;
  size_t operandCount;
  Domain domain;
};

// In the order of Opcode.
constexpr auto opcodeFacts = std::to_array<OpcodeFacts>({
    {"Add", 2, Domain::Numbers},
    {"Sub", 2, Domain::Numbers},
    {"Mul", 2, Domain::Numbers},
    {"Div", 2, Domain::Floats},
    {"Max", 2, Domain::Numbers},
    {"Min", 2, Domain::Numbers},
    {"Neg", 1, Domain::Numbers},
    {"Abs", 1, Domain::Numbers},
    {"Sqrt", 1, Domain::Floats},
    {"Exp", 1, Domain::Floats},
    {"Round", 1, Domain::Floats},
    {"Cast", 1, Domain::Anything},
});

const OpcodeFacts &factsOf(Opcode opcode) { return opcodeFacts[static_cast<size_t>(opcode)]; }

Shape broadcastShapes(Shape a, Shape b) {
  size_t rank = std::max(a.size(), b.size());
  a.insert(a.begin(), rank - a.size(), 1);
  b.insert(b.begin(), rank - b.size(), 1);
  for (size_t axis = 0; axis < rank; ++axis) {
    require(a[axis] == b[axis] || a[axis] == 1 || b[axis] == 1, "the shapes do not broadcast");
    if (a[axis] == 1)
      a[axis] = b[axis];
  }
  return a;
}

Builder builderOf(Value value) { return Builder(*value.node().graph); }

} // namespace

std::string_view toString(Opcode opcode) { return factsOf(opcode).name; }

Attributes Elementwise::attributes() {
  return opcode == Opcode::Cast ? Attributes{{"to", &to}} : Attributes{};
}

size_t Elementwise::operandCount() const { return factsOf(opcode).operandCount; }

Types Elementwise::infer(const Types &operands) const {
  const Type &a = operands.front();
  const Type &b = operands.back();
  require(a.kind() == b.kind(), "the element kinds differ");
  ElemKind kind = opcode == Opcode::Cast ? to : a.kind();
  require(a.kind() != ElemKind::Complex64 && kind != ElemKind::Complex64, "needs real numbers");
  if (factsOf(opcode).domain == Domain::Floats)
    requireFloat(a);
  if (factsOf(opcode).domain == Domain::Numbers)
    require(a.kind() != ElemKind::Bool, "needs numbers, not bool");
  return {Type(kind, broadcastShapes(a.shape(), b.shape()))};
}

// Rounding double's +, -, *, / or square root to f32 gives exactly the f32 operation's result.
void Elementwise::evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const {
  constexpr int64_t longestRun = 1024;
  Tensor &result = results[0];
  size_t rank = result.shape().size();
  std::vector<Index> strides = {broadcastStrides(operands.front().shape(), rank),
                                broadcastStrides(operands.back().shape(), rank),
                                stridesOf(result.shape())};
  visitWideKind(operands[0].kind(), [&]<typename Wide>(Wide) {
    std::vector<Wide> a;
    std::vector<Wide> b;
    forEachRun(result.shape(), strides, longestRun, [&](const StridedRun &run) {
      a.resize(run.length);
      b.resize(run.length);
      readElements<Wide>(operands.front(), run.first[0], run.step[0], a);
      readElements<Wide>(operands.back(), run.first[1], run.step[1], b);
      std::ranges::transform(
          a, b, a.begin(), [opcode = opcode](Wide x, Wide y) { return applyOpcode(opcode, x, y); });
      writeElements<Wide>(result, run.first[2], a);
    });
  });
}

Value Builder::add(Value a, Value b) { return graph_.apply(Elementwise(Opcode::Add), {a, b}); }
Value Builder::sub(Value a, Value b) { return graph_.apply(Elementwise(Opcode::Sub), {a, b}); }
Value Builder::mul(Value a, Value b) { return graph_.apply(Elementwise(Opcode::Mul), {a, b}); }
Value Builder::div(Value a, Value b) { return graph_.apply(Elementwise(Opcode::Div), {a, b}); }
Value Builder::max(Value a, Value b) { return graph_.apply(Elementwise(Opcode::Max), {a, b}); }
Value Builder::min(Value a, Value b) { return graph_.apply(Elementwise(Opcode::Min), {a, b}); }
Value Builder::neg(Value x) { return graph_.apply(Elementwise(Opcode::Neg), {x}); }
Value Builder::abs(Value x) { return graph_.apply(Elementwise(Opcode::Abs), {x}); }
Value Builder::sqrt(Value x) { return graph_.apply(Elementwise(Opcode::Sqrt), {x}); }
Value Builder::exp(Value x) { return graph_.apply(Elementwise(Opcode::Exp), {x}); }
Value Builder::round(Value x) { return graph_.apply(Elementwise(Opcode::Round), {x}); }
Value Builder::relu(Value x) { return max(x, scalar(x.kind(), 0)); }

Value Builder::cast(Value x, ElemKind kind) {
  return x.kind() == kind ? x : graph_.apply(Elementwise(Opcode::Cast, kind), {x});
}

Value operator+(Value a, Value b) { return builderOf(a).add(a, b); }
Value operator-(Value a, Value b) { return builderOf(a).sub(a, b); }
Value operator*(Value a, Value b) { return builderOf(a).mul(a, b); }
Value operator/(Value a, Value b) { return builderOf(a).div(a, b); }

} // namespace ingot
