#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace ingot {

/// Of durations, in seconds.
struct Histogram {
  /// The buckets' upper bounds, which ascend. The last is infinite.
  static const std::vector<double> &bounds();

  /// For each bucket, the durations that are at most its bound and above the one before.
  std::vector<uint64_t> counts = std::vector<uint64_t>(bounds().size());
  double sum = 0;
};

/// Since the name was added. Replacing its network does not reset them.
struct NetworkStatistics {
  /// Each request that has ended counts in one of these five.
  uint64_t succeeded = 0;
  uint64_t failed = 0;
  uint64_t refused = 0;
  uint64_t cancelled = 0;
  uint64_t expired = 0;
  /// A batch of requests is one run.
  uint64_t runs = 0;

  /// Requests, at this moment.
  uint64_t waiting = 0;
  uint64_t running = 0;

  /// For each request that started: from its arrival to its start, and from there to its end.
  Histogram queueTime;
  Histogram runTime;
};

struct DeviceStatistics {
  uint64_t usedBytes = 0;
  uint64_t capacityBytes = 0;
  bool hasFailed = false;
};

struct Statistics {
  std::map<std::string, NetworkStatistics> networks;
  /// In the order of the HostManager's list.
  std::vector<DeviceStatistics> devices;
};

} // namespace ingot
