#pragma once

#include "ingot/Tensor.h"

namespace ingot {

/// |actual - expected| / |expected| in the 2-norm. It is infinite if the shapes differ, if only
/// `expected` is zero, or if the two disagree on an element that is not finite; never NaN.
double relativeError(const Tensor &actual, const Tensor &expected);

/// The relative error that a whole network may have against the Interpreter, at this precision.
constexpr double networkTolerance(ElemKind precision) {
  using enum ElemKind;
  return precision == F32 || precision == F64 ? 1e-4 : precision == F16 ? 1e-2 : 5e-2;
}

/// Whether both have the same type and the same bytes.
bool identical(const Tensor &a, const Tensor &b);

} // namespace ingot
