#include "GPU/Scalars.h"

#include "Tensor/Elements.h"

#include <glog/logging.h>

#include <bit>
#include <cmath>
#include <utility>

namespace ingot::gpu {
namespace {

using enum ElemKind;

constexpr double infinity = std::numeric_limits<double>::infinity();

template <typename Number>
Text spell(Number number) {
  if constexpr (std::is_floating_point_v<Number>) {
    if (!std::isfinite(number))
      return fmt::format("asFloat({:#x}u)", std::bit_cast<uint32_t>(static_cast<float>(number)));
    Text digits = fmt::to_string(number);
    if (digits.find_first_of(".e") == Text::npos)
      digits += ".0";
    return std::is_same_v<Number, float> ? digits + "f" : digits;
  } else if (std::in_range<int32_t>(+number)) {
    return fmt::to_string(+number);
  } else {
    return fmt::format("{:#x}ul", static_cast<uint64_t>(number));
  }
}

// clang-format off
Text applyToFloats(Opcode opcode, bool isDouble, const Text &a, const Text &b) {
  auto call = [&](const char *name) { return fmt::format("{}{}({})", name, isDouble ? "" : "f", a); };
  auto choose = [&](const char *function, char beats) {
    return isDouble ? fmt::format("({1} {2} {0} || {1} != {1} ? {1} : {0})", a, b, beats)
                    : fmt::format("{}({}, {})", function, a, b);
  };
  switch (opcode) {
  case Opcode::Add: return fmt::format("({} + {})", a, b);
  case Opcode::Sub: return fmt::format("({} - {})", a, b);
  case Opcode::Mul: return fmt::format("({} * {})", a, b);
  case Opcode::Div: return fmt::format("({} / {})", a, b);
  case Opcode::Max: return choose("maxFloat", '>');
  case Opcode::Min: return choose("minFloat", '<');
  case Opcode::Neg: return fmt::format("(-{})", a);
  case Opcode::Abs: return call("fabs");
  case Opcode::Sqrt: return call("sqrt");
  case Opcode::Exp: return call("exp");
  case Opcode::Log: return call("log");
  case Opcode::Sin: return call("sin");
  case Opcode::Cos: return call("cos");
  case Opcode::Atan: return call("atan");
  case Opcode::Tanh: return call("tanh");
  case Opcode::Erf: return call("erf");
  case Opcode::Round: return call("rint");
  case Opcode::Floor: return call("floor");
  default: LOG(FATAL) << toString(opcode) << " is not arithmetic on floats";
  }
}

/// In unsigned arithmetic, which wraps. The result has yet to be cast to `kind`.
Text applyToIntegers(Opcode opcode, ElemKind kind, const Text &a, const Text &b) {
  const char *cast = byteSize(kind) == 8 ? "(ulong)" : "(uint)";
  Text x = cast + a;
  Text y = cast + b;
  bool isSigned = isSignedInteger(kind);
  int64_t bits = 8 * byteSize(kind);
  switch (opcode) {
  case Opcode::Add: return fmt::format("{} + {}", x, y);
  case Opcode::Sub: return fmt::format("{} - {}", x, y);
  case Opcode::Mul: return fmt::format("{} * {}", x, y);
  case Opcode::Div:
    return isSigned ? fmt::format("{1} == 0 ? 0 : {1} == -1 ? -{2} : {3}({0} / {1})", a, b, x, cast)
                    : fmt::format("{1} == 0 ? 0 : {0} / {1}", a, b);
  case Opcode::Max: return fmt::format("{1} > {0} ? {1} : {0}", a, b);
  case Opcode::Min: return fmt::format("{1} < {0} ? {1} : {0}", a, b);
  case Opcode::Neg: return "-" + x;
  case Opcode::Abs: return isSigned ? fmt::format("{0} < 0 ? -{1} : {1}", a, x) : a;
  case Opcode::And: return fmt::format("{} & {}", a, b);
  case Opcode::Or: return fmt::format("{} | {}", a, b);
  case Opcode::Xor: return fmt::format("{} ^ {}", a, b);
  case Opcode::ShiftLeft: return fmt::format("{1} < {2} ? {0} << {1} : 0", x, y, bits);
  case Opcode::ShiftRight:
    return isSigned ? fmt::format("{0} >> ({1} < {2} ? {1} : {2})", a, y, bits - 1)
                    : fmt::format("{1} < {2} ? {0} >> {1} : 0", a, y, bits);
  default: LOG(FATAL) << toString(opcode) << " is not arithmetic on integers";
  }
}
// clang-format on

Text saturate(const Text &value, ElemKind from, ElemKind to) {
  double span = std::ldexp(1, static_cast<int>(8 * byteSize(to)));
  double lowest = isSignedInteger(to) ? -span / 2 : 0;
  from = arithmeticKind(from);
  return fmt::format("(({1})({0} != {0} ? 0 : {0} <= {2} ? {3} : {0} >= {4} ? {5} : ({1}){0}))",
                     value, typeOf(to), literal(from, lowest), literal(to, -infinity),
                     literal(from, lowest + span), literal(to, infinity));
}

} // namespace

std::string_view typeOf(ElemKind kind) {
  // clang-format off
  switch (kind) {
  case F32: case F16: case BF16: return "float";
  case F64: return "double";
  case I8: return "signed char";
  case I16: return "short";
  case I32: return "int";
  case I64: return "long";
  case U8: case Bool: return "uchar";
  case U16: return "ushort";
  case U32: return "uint";
  case U64: return "ulong";
  case Complex64: break;
  }
  // clang-format on
  fail(ErrorCode::Unsupported, "arithmetic on {} is not supported", kind);
}

Text literal(ElemKind kind, double number) {
  Text digits = visitKind(kind, [&]<typename Stored>(Stored) {
    using Held = std::conditional_t<std::is_class_v<Stored>, float, Stored>;
    return spell(convert<Held>(convert<Stored>(number)));
  });
  if (arithmeticKind(kind) == F32 || kind == I32)
    return digits.starts_with('-') ? fmt::format("({}{})", kind == I32 ? "(int)" : "", digits)
                                   : digits;
  return fmt::format("(({}){})", typeOf(kind), digits);
}

Text applyOpcode(Opcode opcode, ElemKind kind, const Text &a, const Text &b) {
  if (opcode == Opcode::Equal || opcode == Opcode::Less)
    return fmt::format("((uchar)({} {} {}))", a, opcode == Opcode::Equal ? "==" : "<", b);
  if (isFloat(kind))
    return applyToFloats(opcode, kind == F64, a, b);
  return fmt::format("(({})({}))", typeOf(kind), applyToIntegers(opcode, kind, a, b));
}

Text convertValue(const Text &value, ElemKind from, ElemKind to) {
  if (to == F16)
    return fmt::format("halfToFloat((ushort)packHalves((float){}, 0.0f))", value);
  if (to == BF16)
    return fmt::format("asFloat(packBFloats((float){}, 0.0f) << 16)", value);
  if (to == Bool)
    return fmt::format("((uchar)({} != 0))", value);
  if (isFloat(from) && isInteger(to))
    return saturate(value, from, to);
  return typeOf(from) == typeOf(to) ? value : fmt::format("(({}){})", typeOf(to), value);
}

} // namespace ingot::gpu
