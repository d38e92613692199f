#include "Tensor/TensorPool.h"

#include "Support/Files.h"
#include "Support/Memory.h"
#include "Tensor/Elements.h"
#include "Tensor/Pieces.h"

#include <algorithm>

namespace ingot {
namespace {

/// Such as a large embedding table, of which a run reads only a few rows.
constexpr int64_t smallestLeftMapped = 16 << 20;

/// These lie mostly on huge pages already, and a copy would raise the peak of memory.
constexpr int64_t smallestLeftInPlace = 4 << 20;

} // namespace

void TensorPool::internAll(std::span<Tensor> tensors, std::optional<unsigned> node) {
  std::vector<std::pair<Tensor *, Key>> entries;
  std::vector<std::string_view> contents;
  for (Tensor &tensor : tensors) {
    if (tensor.type().bytes() < smallestLeftMapped || !isFileMapping(tensor.data_)) {
      entries.emplace_back(&tensor, Key());
      contents.push_back(bytesOf(tensor));
    }
  }
  for (size_t index = 0; Digest digest : digestsOf(contents))
    entries[index++].second = {node, digest};

  std::lock_guard lock(mutex_);
  forgetExpired();
  // Null for the tensors that have yet to move to the arena.
  std::map<Key, std::shared_ptr<std::byte>> homes;
  int64_t arenaBytes = 0;
  for (const auto &[tensor, key] : entries) {
    auto [home, isFirst] = homes.try_emplace(key, storage_[key].lock());
    if (!isFirst || home->second)
      continue;
    bool isPrivate = !tensor->isBorrowed_ && tensor->data_.use_count() == 1;
    bool isGathered = tensors.size() > 1 && tensor->type().bytes() < smallestLeftInPlace;
    if (isPrivate && !isGathered && !node)
      home->second = tensor->data_;
    else
      arenaBytes += Arena::footprint(tensor->type().bytes());
  }

  // Each tensor is freed as soon as it has moved, so there are never two copies of them all.
  Arena arena(arenaBytes, node);
  for (const auto &[tensor, key] : entries) {
    std::shared_ptr<std::byte> &home = homes[key];
    if (!home) {
      home = arena.allocate(tensor->type().bytes());
      std::copy_n(tensor->data(), tensor->type().bytes(), home.get());
    }
    storage_[key] = tensor->data_ = home;
    tensor->isBorrowed_ = false;
  }
}

void TensorPool::forgetExpired() {
  if (storage_.size() < nextSweepAt_)
    return;
  std::erase_if(storage_, [](const auto &entry) { return entry.second.expired(); });
  nextSweepAt_ = 2 * storage_.size() + 64;
}

} // namespace ingot
