#include "Arrays.h"

#include "Support/Errors.h"

#include <nanobind/stl/string.h>

#include <algorithm>

namespace ingot::python {
namespace {

struct Dtype {
  ElemKind kind;
  std::string_view name;
};

using enum ElemKind;
constexpr Dtype dtypes[] = {
    {F32, "float32"}, {F16, "float16"},        {BF16, "bfloat16"}, {F64, "float64"},
    {I8, "int8"},     {I16, "int16"},          {I32, "int32"},     {I64, "int64"},
    {U8, "uint8"},    {U16, "uint16"},         {U32, "uint32"},    {U64, "uint64"},
    {Bool, "bool"},   {Complex64, "complex64"}};

Type toType(const std::string &input, const ArrayType &type) {
  return withContext("the input " + quote(input), [&] {
    const Dtype *dtype = std::ranges::find(dtypes, type.first, &Dtype::name);
    if (dtype == std::end(dtypes))
      fail(ErrorCode::InvalidArgument, "Ingot has no type {}", type.first);
    return Type(dtype->kind, type.second);
  });
}

} // namespace

std::string_view dtypeName(ElemKind kind) {
  return std::ranges::find(dtypes, kind, &Dtype::kind)->name;
}

std::map<std::string, Type> toTypes(const ArrayTypes &inputs) {
  std::map<std::string, Type> types;
  for (const auto &[name, type] : inputs)
    types[name] = toType(name, type);
  return types;
}

BorrowedArrays::~BorrowedArrays() {
  for (Py_buffer &buffer : buffers_)
    PyBuffer_Release(&buffer);
}

std::byte *BorrowedArrays::borrow(nb::handle array, const Type &type, int flags) {
  Py_buffer &buffer = buffers_.emplace_back();
  if (PyObject_GetBuffer(array.ptr(), &buffer, flags) != 0)
    throw nb::python_error();
  if (buffer.len != type.bytes())
    fail(ErrorCode::InvalidArgument, "an array of {} bytes is no {}", buffer.len, toString(type));
  return static_cast<std::byte *>(buffer.buf);
}

Tensor BorrowedArrays::forReading(nb::handle array, const Type &type) {
  std::byte *data = borrow(array, type, PyBUF_SIMPLE);
  if (reinterpret_cast<uintptr_t>(data) % byteSize(type.kind()) == 0)
    return {type, data};
  Tensor copy(type);
  std::copy_n(data, type.bytes(), copy.data());
  return copy;
}

Tensor BorrowedArrays::forWriting(nb::handle array, const Type &type) {
  return {type, borrow(array, type, PyBUF_WRITABLE)};
}

NamedTensors BorrowedArrays::forReading(const nb::dict &arrays, const ArrayTypes &types) {
  NamedTensors tensors;
  for (auto [key, array] : arrays) {
    auto name = nb::cast<std::string>(key);
    tensors[name] = forReading(array, toType(name, types.at(name)));
  }
  return tensors;
}

} // namespace ingot::python
