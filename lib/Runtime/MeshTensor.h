#pragma once

#include "Runtime/Mesh.h"
#include "Support/FunctionRef.h"
#include "ingot/Tensor.h"

namespace ingot {

/// How a run of a mesh's devices, such as a process's, shares its portion of a tensor.
class MeshTensor {
public:
  /// Throws if the layout does not fit, or if the devices' parts make up no box.
  MeshTensor(const Port &global, const Mesh &mesh, const MeshLayouts &layouts,
             Mesh::Stretch devices);

  /// Of the portion.
  const Type &type() const { return type_; }

  /// The part of a device, counted within the run. It is a view if its elements are adjacent. Of
  /// terms, the first device gets all, and the others zeros.
  Tensor partOf(const Tensor &portion, size_t device) const;
  /// Memory for a device to write its part into: within `portion` where `join` then need not copy.
  Tensor placeFor(const Tensor &portion, size_t device) const;
  /// Fills `portion`. It asks for no part that repeats another.
  void join(Tensor &portion, FunctionRef<Tensor(size_t device)> partOf) const;

private:
  struct Part {
    Type type;
    /// The element of the portion at which it starts.
    int64_t offset = 0;
    bool isContiguous = false;
    /// An earlier device holds the same.
    bool repeats = false;
    /// An earlier device holds another term of the same elements.
    bool adds = false;
  };

  /// Visits the runs of bytes that are adjacent in both, with their offsets.
  void forEachRow(const Part &part,
                  FunctionRef<void(int64_t inPortion, int64_t inPart, int64_t bytes)> visit) const;

  Type type_;
  std::vector<Part> parts_;
};

} // namespace ingot
