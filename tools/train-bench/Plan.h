#pragma once

#include "TrainBench/Network.h"

#include <numeric>

namespace ingot {

/// How a global batch is spread.
struct Plan {
  /// This rank's.
  std::vector<DeviceConfig> devices;
  /// The images that each device of the job takes at once.
  std::vector<int64_t> shares;
  int64_t stages = 1;

  int64_t stageSize() const { return std::reduce(shares.begin(), shares.end()); }
  int64_t globalBatchSize() const { return stages * stageSize(); }
  /// The flags that ask for it.
  std::string flags() const;
};

/// Throws if the flags' numbers do not fit each other.
Plan planFromFlags(const RunOptions &options);

} // namespace ingot
