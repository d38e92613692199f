// Gaussian elimination with partial pivoting, unrolled.
#include "Onnx/Operators/Determinant.h"

namespace ingot::onnx {

Outputs determinant(Call &call) {
  constexpr int64_t mostRows = 128;
  Value x = call.input();
  requireFloat(x.type());
  require(x.rank() >= 2 && extent(x, -1) == extent(x, -2), "needs square matrices, not {}",
          x.type());
  if (extent(x, -1) > mostRows)
    unsupported("a matrix of more than {} rows", mostRows);
  Shape batch(x.shape().begin(), x.shape().end() - 2);

  // The product of the pivots can overflow f32 on its way to a result that fits.
  Value product = broadcastTo(call.b.scalar(ElemKind::F64, 1), batch);
  Value rest = cast(x, ElemKind::F64);
  for (int64_t size = extent(x, -1); size > 0; --size) {
    Value topRow = slice(rest, -2, 0, 1);
    Value chosen = argExtreme(Opcode::Max, abs(slice(rest, -1, 0, 1)), -2);
    Value pivotRow = gatherElements(rest, broadcastTo(chosen, topRow.shape()), -2);
    Value pivot = slice(pivotRow, -1, 0, 1);
    Value staysOnTop = equal(chosen, 0);
    product = product * reshape(select(staysOnTop, pivot, -pivot), batch);

    Value swapped = select(equal(positionsAlong(rest, -2), chosen), topRow, rest);
    Value others = slice(swapped, -2, 1, size - 1);
    Value divisor = select(equal(pivot, 0), 1, pivot);
    Value factors = slice(others, -1, 0, 1) / divisor;
    rest = slice(others - factors * pivotRow, -1, 1, size - 1);
  }
  return cast(product, x.kind());
}

} // namespace ingot::onnx
