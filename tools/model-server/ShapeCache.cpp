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

void ShapeCache::Ledger::add(int64_t more) {
  std::lock_guard lock(mutex);
  bytes += more;
  changed.notify_all();
}

void ShapeCache::makeRoom(int64_t bytes) {
  dropFor(bytes);
  std::unique_lock lock(ledger_->mutex);
  ledger_->changed.wait(lock, [&] { return ledger_->bytes + bytes <= mostBytes_; });
}

void ShapeCache::dropFor(int64_t bytes) {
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

Networks::Ptr ShapeCache::add(Entry entry) {
  auto release = [network = entry.network, ledger = ledger_, bytes = entry.bytes](auto *) mutable {
    network.reset();
    ledger->add(-bytes);
  };
  ledger_->add(entry.bytes);
  entry.network = Networks::Ptr(entry.network.get(), std::move(release));
  std::lock_guard lock(mutex_);
  return entries_.emplace_front(std::move(entry)).network;
}

} // namespace ingot::server
