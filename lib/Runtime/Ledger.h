#pragma once

#include "Support/FunctionRef.h"
#include "ingot/Tensor.h"

#include <atomic>
#include <map>
#include <span>

namespace ingot {

/// The books of a device's memory. It must outlive its entries. Any thread may drop an entry or ask
/// for `usedBytes`; the other calls take turns.
class Ledger {
public:
  /// Its bytes count as used for as long as it lives.
  using Entry = std::shared_ptr<void>;

  int64_t usedBytes() const { return usedBytes_; }

  /// The entry points to `memory`, if there is any, and keeps it.
  Entry enter(int64_t bytes, std::shared_ptr<void> memory = {});

  /// A constant that several networks share has one entry. `place` gives the memory for a new one.
  Entry share(const Tensor &constant, FunctionRef<std::shared_ptr<void>()> place);

  /// What it would add to share all of these.
  int64_t missingBytes(std::span<const Tensor> constants);

private:
  /// Networks share equal constants on the host, so a place there identifies one. Whoever holds an
  /// entry also holds its tensor, so no other can come to lie in that place.
  using Key = std::pair<const std::byte *, int64_t>;

  std::atomic<int64_t> usedBytes_ = 0;
  std::map<Key, std::weak_ptr<void>> constants_;
};

} // namespace ingot
