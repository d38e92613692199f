// NumPy's arrays as tensors.
#pragma once

#include "Host.h"
#include "Models/Model.h"

#include <list>

namespace ingot::python {

/// NumPy's name for the kind, such as "float32".
std::string_view dtypeName(ElemKind kind);

/// A dtype's name, and a shape.
using ArrayType = std::pair<std::string, Shape>;
using ArrayTypes = std::map<std::string, ArrayType>;

std::map<std::string, Type> toTypes(const ArrayTypes &inputs);

/// Keeps arrays' memory in place while tensors use it. Its methods need the GIL.
class BorrowedArrays {
public:
  BorrowedArrays() = default;
  BorrowedArrays(const BorrowedArrays &) = delete;
  BorrowedArrays &operator=(const BorrowedArrays &) = delete;
  ~BorrowedArrays();

  /// Takes a contiguous array of that type, and copies it only if it is misaligned.
  Tensor forReading(nb::handle array, const Type &type);
  Tensor forWriting(nb::handle array, const Type &type);
  NamedTensors forReading(const nb::dict &arrays, const ArrayTypes &types);

private:
  std::byte *borrow(nb::handle array, const Type &type, int flags);

  std::list<Py_buffer> buffers_;
};

} // namespace ingot::python
