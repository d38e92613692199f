#pragma once

#include <cstdint>
#include <map>
#include <set>

namespace ingot {

/// Hands out aligned offsets in one area, as buffers come and go in program order.
class MemoryPlanner {
public:
  /// Takes the smallest gap that fits, or else grows the area.
  int64_t allocate(int64_t bytes);
  void release(int64_t offset, int64_t bytes);

  int64_t areaBytes() const { return areaBytes_; }

private:
  void addGap(int64_t offset, int64_t bytes);
  /// Returns its size.
  int64_t removeGap(int64_t offset);

  int64_t areaBytes_ = 0;
  std::map<int64_t, int64_t> sizeByOffset_;
  std::set<std::pair<int64_t, int64_t>> bySizeAndOffset_;
};

} // namespace ingot
