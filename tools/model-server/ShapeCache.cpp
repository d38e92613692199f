#include "ModelServer/ShapeCache.h"

#include "Tensor/Elements.h"

#include <algorithm>

namespace ingot::server {

Networks::Ptr ShapeCache::find(const NamedTensors &inputs) {
  auto hasType = [&](const Port &port) { return inputs.at(port.name).type() == port.type; };
  auto hasValue = [&](const auto &named) {
    return bytesOf(inputs.at(named.first)) == bytesOf(named.second);
  };
  std::lock_guard lock(mutex_);
  auto found = std::ranges::find_if(entries_, [&](const Entry &entry) {
    return std::ranges::all_of(entry.network->signature.inputs, hasType) &&
           std::ranges::all_of(entry.values, hasValue);
  });
  if (found == entries_.end())
    return nullptr;
  entries_.splice(entries_.begin(), entries_, found);
  return found->network;
}

void ShapeCache::makeRoom(int64_t bytes) {
  std::list<Entry> dropped; // Freeing them takes time, so it follows the lock.
  std::lock_guard lock(mutex_);
  auto end = entries_.begin();
  for (size_t count = 1; end != entries_.end() && count < mostEntries_; ++end, ++count) {
    bytes += end->bytes;
    if (bytes > mostBytes_)
      break;
  }
  dropped.splice(dropped.end(), entries_, end, entries_.end());
}

void ShapeCache::add(Entry entry) {
  std::lock_guard lock(mutex_);
  entries_.push_front(std::move(entry));
}

} // namespace ingot::server
