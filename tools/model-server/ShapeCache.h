#pragma once

#include "ModelServer/Networks.h"
#include "Models/Model.h"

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
  /// Drops the least recently used, until an entry of this size fits.
  void makeRoom(int64_t bytes);
  void add(Entry entry);

private:
  size_t mostEntries_;
  int64_t mostBytes_;
  std::mutex mutex_;
  /// The most recently used is first.
  std::list<Entry> entries_;
};

} // namespace ingot::server
