#pragma once

#include "ingot/HostManager.h"

#include <mutex>

namespace ingot::server {

/// A model's name and version.
using ModelKey = std::pair<std::string, std::string>;

/// The HostManager's networks, by the models that they serve. A model may have one for each shape,
/// and for a while those from before a reload; its statistics are the sum over all it has had.
class Networks {
public:
  /// Its network stays in the HostManager for as long as the model or a request holds it.
  class Handle {
  public:
    Handle(Networks &networks, std::string name);
    Handle(const Handle &) = delete;
    Handle &operator=(const Handle &) = delete;
    ~Handle();

    const std::string name;
    const Signature signature;

  private:
    Networks &networks_;
  };
  using Ptr = std::shared_ptr<const Handle>;

  Networks(const std::vector<DeviceConfig> &devices, const HostConfig &config)
      : host(devices, config) {}

  /// `addAs` adds a network of the given name to `host`.
  Ptr add(const ModelKey &model, const std::function<void(const std::string &)> &addAs);

  /// Makes the model appear in the statistics before it has a network.
  void introduce(const ModelKey &model);
  /// For a request that ended before it reached the HostManager.
  void countOutcome(const ModelKey &model, const Error &error);
  std::map<ModelKey, NetworkStatistics> statistics() const;
  std::map<ModelKey, uint64_t> countByModel() const;

  HostManager host;

private:
  mutable std::mutex mutex_;
  uint64_t nextNumber_ = 1;
  std::map<std::string, ModelKey> models_;
  /// All that the present networks do not count.
  std::map<ModelKey, NetworkStatistics> past_;
};

} // namespace ingot::server
