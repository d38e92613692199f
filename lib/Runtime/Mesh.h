// Devices on a grid, and how a tensor is spread over them.
#pragma once

#include "ingot/Signature.h"

#include <map>

namespace ingot {

/// What the devices along one axis of a mesh hold of a tensor.
struct Spread {
  enum class Kind : uint8_t { Whole, Split, Terms };
  /// With `Terms`, each has the whole shape, and the tensor is their sum.
  Kind kind = Kind::Whole;
  /// The tensor's axis that is split.
  size_t axis = 0;

  bool operator==(const Spread &) const = default;
};

/// One for each axis of the mesh.
using MeshLayout = std::vector<Spread>;
/// For inputs and outputs, by name. One that is not listed is whole on every device.
using MeshLayouts = std::map<std::string, MeshLayout>;

/// Devices are numbered in row-major order, and each process holds a run of those numbers.
struct Mesh {
  struct Axis {
    std::string name;
    /// One for each position. An extent is cut in this proportion.
    std::vector<int64_t> shares;

    int64_t size() const { return std::ssize(shares); }
  };
  std::vector<Axis> axes;

  /// Throws unless each axis has positions, and each position a share.
  void check() const;
  int64_t devices() const;
  int64_t positionOf(int64_t device, size_t axis) const;
  /// The devices that differ from this one on `axis` alone, itself included, in order.
  std::vector<int64_t> lineThrough(int64_t device, size_t axis) const;

  struct Stretch {
    int64_t first, count;
  };
  /// The part of `extent` at a position on `axis`.
  Stretch stretchOf(int64_t extent, size_t axis, int64_t position) const;

  /// Whole along the axes that have one position. Throws if the layout does not fit the tensor, or
  /// leaves a device nothing.
  MeshLayout layoutOf(const Port &port, const MeshLayouts &layouts) const;
  /// What a device holds along each axis of a tensor.
  std::vector<Stretch> partOf(const Shape &shape, const MeshLayout &layout, int64_t device) const;
};

} // namespace ingot
