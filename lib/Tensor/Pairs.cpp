#include "Tensor/Pairs.h"

#include "Support/Errors.h"

namespace ingot {

Type pairsFor(Shape shape) {
  shape.push_back(2);
  return {ElemKind::F32, std::move(shape)};
}

Type reinterpret(const Type &type) {
  Shape shape = type.shape();
  if (type.kind() == ElemKind::Complex64)
    return pairsFor(shape);
  if (type.kind() != ElemKind::F32 || shape.empty() || shape.back() != 2)
    fail(ErrorCode::InvalidGraph, "needs complex64, or pairs of f32 along a last axis");
  shape.pop_back();
  return {ElemKind::Complex64, shape};
}

Tensor reinterpret(const Tensor &tensor) {
  auto owner = std::make_shared<Tensor>(tensor);
  return {reinterpret(tensor.type()), owner->data(), owner};
}

Tensor asReal(const Tensor &tensor) {
  return tensor.kind() == ElemKind::Complex64 ? reinterpret(tensor) : tensor;
}

} // namespace ingot
