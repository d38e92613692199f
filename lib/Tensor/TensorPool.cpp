#include "Tensor/TensorPool.h"

#include "Support/Files.h"
#include "Tensor/Elements.h"

namespace ingot {

Tensor TensorPool::intern(Tensor tensor) {
  // Such as a large embedding table, of which a run reads only a few rows.
  constexpr int64_t smallestLeftMapped = 16 << 20;
  if (tensor.type().bytes() >= smallestLeftMapped && isFileMapping(tensor.data_))
    return tensor;
  Digest digest = digestOf(bytesOf(tensor));
  std::lock_guard lock(mutex_);
  if (storage_.size() >= nextSweepAt_) {
    std::erase_if(storage_, [](const auto &entry) { return entry.second.expired(); });
    nextSweepAt_ = 2 * storage_.size() + 64;
  }
  std::weak_ptr<std::byte> &known = storage_[digest];
  if (auto shared = known.lock()) {
    tensor.data_ = std::move(shared);
    tensor.isBorrowed_ = false;
    return tensor;
  }
  if (tensor.isBorrowed_ || tensor.data_.use_count() > 1)
    tensor = tensor.clone();
  known = tensor.data_;
  return tensor;
}

} // namespace ingot
