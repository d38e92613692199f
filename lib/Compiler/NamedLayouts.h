// Meshes and layouts as users type them.
#pragma once

#include "Runtime/Mesh.h"

namespace ingot {

/// From "b1:4,b2:2". Pairs may also be separated by semicolons or spaces, and joined by "=".
Mesh parseMesh(std::string_view shape);

using DimensionNames = std::vector<std::string>;

/// For each dimension that is split, the axis of the mesh.
struct NamedLayout {
  std::map<std::string, size_t> meshAxes;

  /// From "nx:b1,tny:b1", which may name any of `known`. A name in another letter case will do, if
  /// only one fits.
  NamedLayout(std::string_view text, const Mesh &mesh, const DimensionNames &known);

  /// Throws if one axis of the mesh would split two dimensions of the tensor.
  MeshLayout layoutOf(const std::string &tensor, const DimensionNames &dimensions,
                      const Mesh &mesh) const;
};

} // namespace ingot
