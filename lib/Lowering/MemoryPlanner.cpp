#include "Lowering/MemoryPlanner.h"

#include "Support/Arithmetic.h"
#include "Support/Memory.h"

namespace ingot {

void MemoryPlanner::addGap(int64_t offset, int64_t bytes) {
  if (bytes == 0)
    return;
  sizeByOffset_.emplace(offset, bytes);
  bySizeAndOffset_.emplace(bytes, offset);
}

int64_t MemoryPlanner::removeGap(int64_t offset) {
  int64_t bytes = sizeByOffset_.extract(offset).mapped();
  bySizeAndOffset_.erase({bytes, offset});
  return bytes;
}

int64_t MemoryPlanner::allocate(int64_t bytes) {
  bytes = roundUp(bytes, cacheLineBytes);
  if (auto fit = bySizeAndOffset_.lower_bound({bytes, 0}); fit != bySizeAndOffset_.end()) {
    int64_t offset = fit->second;
    addGap(offset + bytes, removeGap(offset) - bytes);
    return offset;
  }
  int64_t offset = areaBytes_;
  if (auto last = sizeByOffset_.rbegin();
      last != sizeByOffset_.rend() && last->first + last->second == areaBytes_)
    offset -= removeGap(last->first);
  areaBytes_ = checkedAdd(offset, bytes);
  return offset;
}

void MemoryPlanner::release(int64_t offset, int64_t bytes) {
  bytes = roundUp(bytes, cacheLineBytes);
  if (bytes == 0)
    return;
  if (sizeByOffset_.contains(offset + bytes))
    bytes += removeGap(offset + bytes);
  if (auto next = sizeByOffset_.lower_bound(offset); next != sizeByOffset_.begin()) {
    if (auto [start, size] = *std::prev(next); start + size == offset) {
      bytes += removeGap(start);
      offset = start;
    }
  }
  addGap(offset, bytes);
}

} // namespace ingot
