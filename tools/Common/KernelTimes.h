#pragma once

#include "Common/Tool.h"
#include "ingot/HostManager.h"

#include <mutex>

namespace ingot {

/// The kernel times of many requests, for -profile-layers and -trace-path.
class KernelTimes {
public:
  /// Any thread may call it. `lane` tells apart requests that run at the same time.
  void add(const std::string &network, const ExecutionContext &finished, int lane);

  /// For each kernel of each network, its median time.
  Json layers() const;
  std::string table() const;
  /// In Chrome's trace format.
  void writeTrace(const std::string &path) const;

private:
  struct Run {
    std::vector<KernelTime> kernels;
    size_t device;
    int lane;
  };

  std::mutex mutex_;
  std::map<std::string, std::vector<Run>> runs_;
};

} // namespace ingot
