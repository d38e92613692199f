#include "Runtime/Ledger.h"

#include <set>

namespace ingot {

Ledger::Entry Ledger::enter(int64_t bytes, std::shared_ptr<void> memory) {
  usedBytes_ += bytes;
  return {memory.get(), [this, memory, bytes](void *) mutable {
            memory.reset();
            usedBytes_ -= bytes;
          }};
}

Ledger::Entry Ledger::share(const Tensor &constant, FunctionRef<std::shared_ptr<void>()> place) {
  int64_t bytes = constant.type().bytes();
  std::weak_ptr<void> &known = constants_[{constant.data(), bytes}];
  Entry entry = known.lock();
  if (entry.use_count() == 0)
    known = entry = enter(bytes, place());
  return entry;
}

int64_t Ledger::missingBytes(std::span<const Tensor> constants) {
  std::erase_if(constants_, [](const auto &known) { return known.second.expired(); });
  std::set<Key> missing;
  int64_t bytes = 0;
  for (const Tensor &constant : constants) {
    Key key(constant.data(), constant.type().bytes());
    if (!constants_.contains(key) && missing.insert(key).second)
      bytes += constant.type().bytes();
  }
  return bytes;
}

} // namespace ingot
