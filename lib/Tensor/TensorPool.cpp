#include "Tensor/TensorPool.h"

#include "Tensor/Elements.h"

namespace ingot {

Tensor TensorPool::intern(Tensor tensor) {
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
