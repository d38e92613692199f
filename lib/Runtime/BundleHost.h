#pragma once

#include "ingot/HostManager.h"

#include <mutex>
#include <set>

namespace ingot {

/// The C API's networks. A bundle runs on the first device of its backend, which is opened when the
/// first such bundle is added. Any thread may call any method.
class BundleHost {
public:
  BundleHost() { managerFor("CPU"); }

  void add(const std::string &name, const std::string &folder, unsigned replicas);
  /// If there is no such network, it is one that will say so.
  HostManager &managerOf(const std::string &name);

private:
  HostManager &managerFor(const std::string &backendName);

  std::mutex mutex_;
  /// By backend.
  std::map<std::string, HostManager> managers_;
  std::set<std::string> beingAdded_;
};

} // namespace ingot
