// The arithmetic that convolution and matmul share.
#pragma once

#include "Ops/Operator.h"
#include "Tensor/Elements.h"

#include <numeric>

namespace ingot {

/// The most products of u8 and i8 whose sum always fits in i32.
constexpr int64_t deepestIntegerSum = std::numeric_limits<int32_t>::max() / (255 * 128);

/// The kind of a sum of `depth` products: floats keep their kind, and u8 times i8 gives i32.
inline ElemKind dotProductKind(ElemKind x, ElemKind weights, int64_t depth) {
  require(depth > 0, "has nothing to sum over");
  if (isFloat(x) && x == weights)
    return x;
  require(x == ElemKind::U8 && weights == ElemKind::I8, "needs one float kind, or u8 and i8");
  require(depth <= deepestIntegerSum, "a sum of {} products could overflow i32", depth);
  return ElemKind::I32;
}

/// Double is exact for every integer sum that `dotProductKind` admits.
inline double dotProduct(const double *a, const double *b, int64_t depth) {
  return std::transform_reduce(a, a + depth, b, 0.0);
}

} // namespace ingot
