#pragma once

#include "Compiler/NamedLayouts.h"
#include "ingot/Mesh.h"

namespace ingot {

inline const DimensionNames fieldDimensions = {"batch", "nx", "ny", "nz"};
inline const DimensionNames spectrumDimensions = {"batch", "tnx", "tny", "tnz"};
inline const DimensionNames allDimensions = {"batch", "nx", "ny", "nz", "tnx", "tny", "tnz"};

/// What is transformed, and where.
struct Problem {
  int64_t batch = 1;
  /// nx, ny and nz.
  Shape volume;
  bool isComplex = false;
  uint64_t seed = 0;
  MeshConfig mesh;
  /// The devices that the batch is split over.
  int64_t leastBatch = 1;

  /// From the input "field" to the output "spectrum", for so much of the batch.
  Function forward(int64_t count) const;
  /// The same and back again, to the output "field".
  Function roundTrip(int64_t count) const;
  /// Of the whole batch's round trip: 5 n log2(n) each way, as is usual.
  double operations() const;
};

} // namespace ingot
