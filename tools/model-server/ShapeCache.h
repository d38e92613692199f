#pragma once

#include "ModelServer/Networks.h"
#include "Models/Model.h"

#include <condition_variable>
#include <list>

namespace ingot::server {

/// A model's networks for the inputs that came most recently. Any thread may use it.
class ShapeCache {
public:
  struct Entry {
    Networks::Ptr network;
    /// The inputs whose elements are built into it.
    NamedTensors values;
    int64_t bytes = 0;
  };

  ShapeCache(size_t mostEntries, int64_t mostBytes)
      : mostEntries_(mostEntries), mostBytes_(mostBytes) {}

  /// Null if there is none. `inputs` has each of the model's.
  Networks::Ptr find(const NamedTensors &inputs);
  /// Drops the least recently used until an entry of this size fits, and waits for the requests
  /// that keep their memory in use.
  void makeRoom(int64_t bytes);
  /// The entry's bytes count for as long as the cache or a copy of the result holds its network.
  Networks::Ptr add(Entry entry);

private:
  /// Of all networks that are alive, dropped or not. They may outlive the cache.
  struct Ledger {
    void add(int64_t more);

    std::mutex mutex;
    std::condition_variable changed;
    int64_t bytes = 0;
  };

  void dropFor(int64_t bytes);

  size_t mostEntries_;
  int64_t mostBytes_;
  std::shared_ptr<Ledger> ledger_ = std::make_shared<Ledger>();
  std::mutex mutex_;
  /// The most recently used is first.
  std::list<Entry> entries_;
};

} // namespace ingot::server
