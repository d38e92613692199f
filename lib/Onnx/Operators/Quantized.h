// What ONNX's quantized operators share with ONNX Runtime's.
#pragma once

#include "Onnx/Operators.h"
#include "Ops/IntegerProducts.h"

namespace ingot::onnx {

/// The zero point in input `index`, or else a zero of `kind`.
Value zeroPointOr0(Call &call, size_t index, ElemKind kind);
/// A scale or a zero point that must be one number.
Value perTensor(Value parameter);
/// A scale or a zero point of the left or the right matrix of a product, shaped to broadcast
/// against the product.
Value perRow(Value parameter, Value matrix);
Value perColumn(Value parameter, Value matrix);

/// Integer `sums` in steps of `sumScale`, in the steps of the scale in input `scaleInput`. The
/// zero point is the next input.
Value requantize(Call &call, Value sums, Value sumScale, size_t scaleInput);

void addOnnxRuntimeQuantized(OperatorTable &table);

} // namespace ingot::onnx
