#pragma once

#include "ingot/Type.h"

#include <fmt/format.h>

#include <optional>

namespace ingot {

constexpr bool isHalf(ElemKind kind) { return kind == ElemKind::F16 || kind == ElemKind::BF16; }
constexpr bool isFloat(ElemKind kind) {
  return isHalf(kind) || kind == ElemKind::F32 || kind == ElemKind::F64;
}
constexpr bool isSignedInteger(ElemKind kind) {
  return kind >= ElemKind::I8 && kind <= ElemKind::I64;
}
constexpr bool isInteger(ElemKind kind) { return kind >= ElemKind::I8 && kind <= ElemKind::U64; }

/// The kind in which arithmetic on `kind` is done.
constexpr ElemKind arithmeticKind(ElemKind kind) { return isHalf(kind) ? ElemKind::F32 : kind; }

std::optional<ElemKind> parseElemKind(std::string_view name);

/// Such as "[1,3,224,224]".
std::string toString(const Shape &shape);

} // namespace ingot

template <typename T>
  requires std::is_same_v<T, ingot::ElemKind> || std::is_same_v<T, ingot::Type>
struct fmt::formatter<T> : fmt::formatter<fmt::string_view> {
  auto format(const T &value, format_context &context) const {
    return fmt::formatter<fmt::string_view>::format(ingot::toString(value), context);
  }
};
