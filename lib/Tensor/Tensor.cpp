#include "ingot/Tensor.h"

#include "Support/Memory.h"
#include "Tensor/Elements.h"

#include <algorithm>

namespace ingot {

Tensor::Tensor(Type type) : type_(std::move(type)) {
  requireMemory(type_.bytes(), toString(type_));
  data_ = allocateZeroed(type_.bytes());
}

Tensor::Tensor(Type type, void *data, const std::shared_ptr<const void> &owner)
    : type_(std::move(type)), data_(owner, static_cast<std::byte *>(data)), isBorrowed_(true) {
  if (!data && size() > 0)
    fail(ErrorCode::InvalidArgument, "the memory given for {} is null", type_);
  if (reinterpret_cast<uintptr_t>(data) % byteSize(kind()) != 0)
    fail(ErrorCode::InvalidArgument, "the memory given for {} is misaligned", type_);
}

Tensor Tensor::fromValues(Type type, const std::vector<double> &values) {
  if (std::ssize(values) != type.size())
    fail(ErrorCode::InvalidArgument, "{} needs {} values, not {}", type, type.size(),
         values.size());
  Tensor tensor(std::move(type));
  if (tensor.kind() != ElemKind::Complex64) {
    writeElements<double>(tensor, 0, values);
    return tensor;
  }
  auto *parts = reinterpret_cast<float *>(tensor.data());
  for (size_t index = 0; index < values.size(); ++index)
    parts[2 * index] = static_cast<float>(values[index]);
  return tensor;
}

std::vector<double> Tensor::toValues() const { return readAll<double>(*this); }

Tensor Tensor::clone() const {
  Tensor copy(type_);
  std::copy_n(data(), type_.bytes(), copy.data());
  return copy;
}

Tensor Tensor::reshaped(Shape shape) const {
  Tensor result = *this;
  result.type_ = type_.withShape(std::move(shape));
  if (result.size() != size())
    fail(ErrorCode::InvalidArgument, "cannot reshape {} to {}", type_, result.type_);
  return result;
}

size_t Tensor::sizeAs(size_t elementBytes, bool isFloating) const {
  if (static_cast<int64_t>(elementBytes) != byteSize(kind()))
    fail(ErrorCode::InvalidArgument, "the elements of {} are not {} bytes wide", type_,
         elementBytes);
  if (isFloating != (kind() == ElemKind::F32 || kind() == ElemKind::F64))
    fail(ErrorCode::InvalidArgument, "the elements of {} are not {}", type_,
         isFloating ? "floats" : "integers");
  return size();
}

} // namespace ingot
