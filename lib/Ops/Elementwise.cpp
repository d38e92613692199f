#include "Ops/Elementwise.h"

#include "Ops/Arrays.h"
#include "Tensor/Elements.h"
#include "Tensor/Indexing.h"

#include <algorithm>
#include <array>
#include <utility>

namespace ingot {
namespace {

enum class Domain : uint8_t { Floats, Numbers, Integers, Bits, Anything };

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
    {"Div", 2, Domain::Numbers},
    {"Max", 2, Domain::Numbers},
    {"Min", 2, Domain::Numbers},
    {"Neg", 1, Domain::Numbers},
    {"Abs", 1, Domain::Numbers},
    {"Sqrt", 1, Domain::Floats},
    {"Exp", 1, Domain::Floats},
    {"Log", 1, Domain::Floats},
    {"Sin", 1, Domain::Floats},
    {"Cos", 1, Domain::Floats},
    {"Atan", 1, Domain::Floats},
    {"Tanh", 1, Domain::Floats},
    {"Erf", 1, Domain::Floats},
    {"Round", 1, Domain::Floats},
    {"Floor", 1, Domain::Floats},
    {"And", 2, Domain::Bits},
    {"Or", 2, Domain::Bits},
    {"Xor", 2, Domain::Bits},
    {"ShiftLeft", 2, Domain::Integers},
    {"ShiftRight", 2, Domain::Integers},
    {"Equal", 2, Domain::Anything},
    {"Less", 2, Domain::Numbers},
    {"Select", 3, Domain::Anything},
    {"Cast", 1, Domain::Anything},
});

const OpcodeFacts &factsOf(Opcode opcode) { return opcodeFacts[static_cast<size_t>(opcode)]; }

bool takesComplex(Opcode opcode) {
  using enum Opcode;
  constexpr std::array opcodes = {Add, Sub, Mul, Div, Neg, Abs, Exp, Select, Cast};
  return std::ranges::count(opcodes, opcode) > 0;
}

void requireDomain(Domain domain, ElemKind kind) {
  bool isBool = kind == ElemKind::Bool;
  require(kind != ElemKind::Complex64, "needs real numbers");
  require(domain != Domain::Floats || isFloat(kind), "needs floating point, not {}", kind);
  require(domain != Domain::Numbers || !isBool, "needs numbers, not bool");
  require(domain != Domain::Integers || isInteger(kind), "needs integers, not {}", kind);
  require(domain != Domain::Bits || isInteger(kind) || isBool, "needs integers or bool, not {}",
          kind);
}

// clang-format off
template <std::integral Wide>
inline Wide applyToFamily(Opcode opcode, Wide a, Wide b) {
  auto x = static_cast<uint64_t>(a);
  auto y = static_cast<uint64_t>(b);
  switch (opcode) {
  case Opcode::Add: return x + y;
  case Opcode::Sub: return x - y;
  case Opcode::Mul: return x * y;
  case Opcode::Div: return b == 0 ? 0 : std::cmp_equal(b, -1) ? -x : a / b;
  case Opcode::Neg: return -x;
  case Opcode::Abs: return std::cmp_less(a, 0) ? -x : x;
  case Opcode::And: return x & y;
  case Opcode::Or: return x | y;
  case Opcode::Xor: return x ^ y;
  case Opcode::ShiftLeft: return y < 64 ? x << y : 0;
  case Opcode::ShiftRight: return y < 64 ? a >> y : std::cmp_less(a, 0) ? -1 : 0;
  default: return a;
  }
}

inline double applyToFamily(Opcode opcode, double a, double b) {
  switch (opcode) {
  case Opcode::Add: return a + b;
  case Opcode::Sub: return a - b;
  case Opcode::Mul: return a * b;
  case Opcode::Div: return a / b;
  case Opcode::Neg: return -a;
  case Opcode::Abs: return std::abs(a);
  case Opcode::Sqrt: return std::sqrt(a);
  case Opcode::Exp: return std::exp(a);
  case Opcode::Log: return std::log(a);
  case Opcode::Sin: return std::sin(a);
  case Opcode::Cos: return std::cos(a);
  case Opcode::Atan: return std::atan(a);
  case Opcode::Tanh: return std::tanh(a);
  case Opcode::Erf: return std::erf(a);
  case Opcode::Round: return std::nearbyint(a);
  case Opcode::Floor: return std::floor(a);
  default: return a;
  }
}
// clang-format on

} // namespace

template <typename Wide>
Wide applyOpcode(Opcode opcode, Wide a, Wide b) {
  // clang-format off
  switch (opcode) {
  case Opcode::Max: return b > a || std::isnan(b) ? b : a;
  case Opcode::Min: return b < a || std::isnan(b) ? b : a;
  case Opcode::Equal: return a == b;
  case Opcode::Less: return a < b;
  default: return applyToFamily(opcode, a, b);
  }
  // clang-format on
}

template double applyOpcode(Opcode, double, double);
template int64_t applyOpcode(Opcode, int64_t, int64_t);
template uint64_t applyOpcode(Opcode, uint64_t, uint64_t);

std::string_view toString(Opcode opcode) { return factsOf(opcode).name; }

Attributes Elementwise::attributes() {
  return opcode == Opcode::Cast ? Attributes{{"to", &to}} : Attributes{};
}

size_t Elementwise::operandCount() const { return factsOf(opcode).operandCount; }

Types Elementwise::infer(const Types &operands) const {
  bool selects = opcode == Opcode::Select;
  require(!selects || operands[0].kind() == ElemKind::Bool, "the condition must be bool");
  ElemKind kind = operands.back().kind();
  require(operands[selects ? 1 : 0].kind() == kind, "the element kinds differ");
  if (kind != ElemKind::Complex64 || !takesComplex(opcode))
    requireDomain(factsOf(opcode).domain, kind);
  if (opcode == Opcode::Cast)
    kind = to;
  else if (opcode == Opcode::Abs && kind == ElemKind::Complex64)
    kind = ElemKind::F32;
  Shape shape;
  for (const Type &operand : operands)
    shape = broadcastShapes(shape, operand.shape());
  return {Type(opcode == Opcode::Equal || opcode == Opcode::Less ? ElemKind::Bool : kind, shape)};
}

// Rounding double's +, -, *, / or square root to f32 gives exactly the f32 operation's result.
void Elementwise::evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const {
  constexpr int64_t longestRun = 1024;
  Tensor &result = results[0];
  std::vector<Index> strides;
  for (const Tensor &operand : operands)
    strides.push_back(broadcastStrides(operand.shape(), result.shape().size()));
  strides.push_back(stridesOf(result.shape()));
  visitWideKind(operands.back().kind(), [&]<typename Wide>(Wide) {
    std::vector<std::vector<Wide>> numbers(operands.size());
    forEachRun(result.shape(), strides, longestRun, [&](const StridedRun &run) {
      for (size_t index = 0; index < operands.size(); ++index) {
        numbers[index].resize(run.length);
        readElements<Wide>(operands[index], run.first[index], run.step[index], numbers[index]);
      }
      std::vector<Wide> &first = numbers.front();
      if (opcode == Opcode::Select)
        for (int64_t index = 0; index < run.length; ++index)
          first[index] = numbers[first[index] != 0 ? 1 : 2][index];
      else
        std::ranges::transform(
            first, numbers.back(), first.begin(),
            [opcode = opcode](Wide a, Wide b) { return applyOpcode(opcode, a, b); });
      writeElements<Wide>(result, run.first.back(), first);
    });
  });
}

Value Builder::cast(Value x, ElemKind kind) {
  return x.kind() == kind ? x : graph_.apply(Elementwise(Opcode::Cast, kind), {x});
}

} // namespace ingot
