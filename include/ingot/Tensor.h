#pragma once

#include "ingot/Type.h"

#include <memory>
#include <span>

namespace ingot {

/// A dense, row-major array. Copies of a Tensor share their elements; `clone` does not.
class Tensor {
public:
  Tensor() = default;
  /// Allocates zeros. Throws if the machine cannot hold them.
  explicit Tensor(Type type);
  /// Uses memory that the caller provides, aligned for the element kind, without a copy.
  /// `owner`, if given, lives as long as any Tensor that shares this memory.
  Tensor(Type type, void *data, const std::shared_ptr<const void> &owner = nullptr);

  /// Converts `values`, one for each element, to the type's element kind.
  static Tensor fromValues(Type type, const std::vector<double> &values);

  const Type &type() const { return type_; }
  ElemKind kind() const { return type_.kind(); }
  const Shape &shape() const { return type_.shape(); }
  int64_t size() const { return type_.size(); }

  std::byte *data() { return data_.get(); }
  const std::byte *data() const { return data_.get(); }

  /// The elements as `T`. Throws if `T` has another width, or mistakes floats and integers.
  template <typename T>
  std::span<T> elements() {
    return {reinterpret_cast<T *>(data()), sizeAs(sizeof(T), std::is_floating_point_v<T>)};
  }
  template <typename T>
  std::span<const T> elements() const {
    return {reinterpret_cast<const T *>(data()), sizeAs(sizeof(T), std::is_floating_point_v<T>)};
  }

  std::vector<double> toValues() const;
  Tensor clone() const;
  /// The same elements, shared, under another shape of the same size.
  Tensor reshaped(Shape shape) const;

private:
  friend class TensorPool;

  size_t sizeAs(size_t elementBytes, bool isFloating) const;

  Type type_;
  std::shared_ptr<std::byte> data_;
  bool isBorrowed_ = false;
};

} // namespace ingot
