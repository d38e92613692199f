// Device memory and pinned memory. Both are mappings between pages that cannot be touched.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ingot::standin {

/// The value of undefined bytes. They are NaN in every float format.
constexpr std::byte poison{0xff};
/// In place of a GPU's number.
constexpr int pinnedOnHost = -1;

struct Allocation {
  std::byte *data;
  size_t bytes;
  int gpu;
};

std::byte *allocate(size_t bytes, int gpu);
/// Faults if the bytes around the allocation have changed.
void release(Allocation allocation);
/// The allocation that holds all these bytes, or null.
const Allocation *findAllocation(const void *data, size_t bytes);
int64_t allocatedBytes(int gpu);

} // namespace ingot::standin
