#pragma once

#include "Support/Errors.h"

#include <cstdint>
#include <span>

namespace ingot {

constexpr int64_t ceilDiv(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

constexpr int64_t roundUp(int64_t value, int64_t multiple) {
  return ceilDiv(value, multiple) * multiple;
}

inline int64_t checkedAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum))
    fail(ErrorCode::InvalidArgument, "the size {} + {} is too large", a, b);
  return sum;
}

inline int64_t checkedMultiply(int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result))
    fail(ErrorCode::InvalidArgument, "the size {} x {} is too large", a, b);
  return result;
}

inline int64_t product(std::span<const int64_t> factors) {
  int64_t result = 1;
  for (int64_t factor : factors)
    result = checkedMultiply(result, factor);
  return result;
}

} // namespace ingot
