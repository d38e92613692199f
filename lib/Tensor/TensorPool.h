#pragma once

#include "Support/Hash.h"
#include "ingot/Tensor.h"

#include <map>
#include <mutex>

namespace ingot {

/// Lets immutable tensors with the same bytes share their memory. It keeps none of them alive.
class TensorPool {
public:
  /// A tensor equal to `tensor` that shares memory with every other such tensor of this pool.
  /// Memory that someone else could still change is copied first.
  Tensor intern(Tensor tensor);

private:
  std::mutex mutex_;
  std::map<Digest, std::weak_ptr<std::byte>> storage_;
  size_t nextSweepAt_ = 0;
};

} // namespace ingot
