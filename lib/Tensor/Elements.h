// Reading and writing elements of any kind, as numbers wide enough to hold them exactly.
#pragma once

#include "Support/Errors.h"
#include "Tensor/Half.h"
#include "Tensor/Kinds.h"
#include "ingot/Tensor.h"

#include <limits>

namespace ingot {

/// Calls `visit` with a zero of the C++ type that stores `kind`.
template <typename Visitor>
decltype(auto) visitKind(ElemKind kind, Visitor &&visit) {
  // clang-format off
  switch (kind) {
  case ElemKind::F32: return visit(float{});
  case ElemKind::F16: return visit(Float16{});
  case ElemKind::BF16: return visit(BFloat16{});
  case ElemKind::F64: return visit(double{});
  case ElemKind::I8: return visit(int8_t{});
  case ElemKind::I16: return visit(int16_t{});
  case ElemKind::I32: return visit(int32_t{});
  case ElemKind::I64: return visit(int64_t{});
  case ElemKind::U8: return visit(uint8_t{});
  case ElemKind::U16: return visit(uint16_t{});
  case ElemKind::U32: return visit(uint32_t{});
  case ElemKind::U64: return visit(uint64_t{});
  case ElemKind::Bool: return visit(bool{});
  case ElemKind::Complex64: break;
  }
  // clang-format on
  fail(ErrorCode::Unsupported, "arithmetic on {} is not supported", kind);
}

/// Calls `visit` with a zero of the widest type of the family of `kind`: double, int64_t or
/// uint64_t.
template <typename Visitor>
decltype(auto) visitWideKind(ElemKind kind, Visitor &&visit) {
  if (isFloat(kind))
    return visit(double{});
  return isSignedInteger(kind) ? visit(int64_t{}) : visit(uint64_t{});
}

/// Ingot's conversion rules. To a float: round to nearest even, by way of f32 for the 16-bit kinds.
/// Float to integer: drop the fraction and saturate, with NaN giving 0. Integer to integer: wrap.
template <typename To, typename From>
To convert(From value) {
  if constexpr (std::is_class_v<From>) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (std::is_class_v<To>) {
    return To(static_cast<float>(value));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                       !std::is_same_v<To, bool>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value))
      return 0;
    if (value <= static_cast<From>(Limits::min()))
      return Limits::min();
    return value >= static_cast<From>(Limits::max()) ? Limits::max() : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

/// Fills `numbers` from the elements at `first`, `first + stride` and so on.
/// `Wide` is double, int64_t or uint64_t.
template <typename Wide>
void readElements(const Tensor &tensor, int64_t first, int64_t stride, std::span<Wide> numbers);

/// Stores `numbers` in consecutive elements.
template <typename Wide>
void writeElements(Tensor &tensor, int64_t first, std::span<const Wide> numbers);

template <typename Wide>
std::vector<Wide> readAll(const Tensor &tensor) {
  std::vector<Wide> numbers(tensor.size());
  readElements<Wide>(tensor, 0, 1, numbers);
  return numbers;
}

/// `tensor` with its elements converted to `kind`; the tensor itself if it has that kind.
Tensor convertTo(ElemKind kind, const Tensor &tensor);

inline std::string_view bytesOf(const Tensor &tensor) {
  return {reinterpret_cast<const char *>(tensor.data()),
          static_cast<size_t>(tensor.type().bytes())};
}

} // namespace ingot
