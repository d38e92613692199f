#pragma once

#include "FftBench/Flags.h"

namespace ingot {

/// So many runs, each on `batch` of the fields.
struct BatchChunks {
  int64_t batch, count;
  /// Of one run, for each device of the mesh.
  std::vector<MeshCost> costs;
};

/// The fewest chunks that fit the devices' memory, in one or two sizes, the larger first. Throws
/// OutOfMemory if none would. A plan alone has no limit but --device_memory.
std::vector<BatchChunks> cutBatch(const Options &options);

} // namespace ingot
