#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

enum class ElemKind : uint8_t {
  F32,
  F16,
  BF16,
  F64,
  Complex64,
  I8,
  I16,
  I32,
  I64,
  U8,
  U16,
  U32,
  U64,
  Bool,
};

/// "f32", "bf16", "u8" and so on.
std::string_view toString(ElemKind kind);
int64_t byteSize(ElemKind kind);

using Shape = std::vector<int64_t>;

/// An element kind and a static shape.
class Type {
public:
  /// An empty vector of f32.
  Type() = default;
  /// Throws if a dimension is negative or the size overflows.
  Type(ElemKind kind, Shape shape);

  ElemKind kind() const { return kind_; }
  const Shape &shape() const { return shape_; }
  size_t rank() const { return shape_.size(); }
  int64_t size() const { return size_; }
  int64_t bytes() const { return size_ * byteSize(kind_); }

  Type withKind(ElemKind kind) const { return {kind, shape_}; }
  Type withShape(Shape shape) const { return {kind_, std::move(shape)}; }

  bool operator==(const Type &) const = default;

private:
  ElemKind kind_ = ElemKind::F32;
  Shape shape_ = {0};
  int64_t size_ = 0;
};

/// Such as "f32[1,3,224,224]".
std::string toString(const Type &type);

} // namespace ingot
