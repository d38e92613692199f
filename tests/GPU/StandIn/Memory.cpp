#include "GPU/StandIn/Memory.h"

#include "GPU/StandIn/Faults.h"
#include "Runtime/Gpu/CudaApi.h"
#include "Support/Arithmetic.h"

#include <sys/mman.h>

#include <algorithm>
#include <map>

namespace ingot::standin {
namespace {

constexpr int64_t alignment = 256;
/// A multiple of any page size.
constexpr int64_t guardBytes = 64 << 10;

auto &allocations = *new std::map<const std::byte *, Allocation>();

int64_t accessibleBytes(size_t bytes) { return roundUp(bytes, guardBytes); }
/// An allocation ends as close to the guard behind it as its alignment allows.
int64_t offsetOfData(size_t bytes) { return accessibleBytes(bytes) - roundUp(bytes, alignment); }

} // namespace

std::byte *allocate(size_t bytes, int gpu) {
  int64_t accessible = accessibleBytes(bytes);
  void *mapping =
      mmap(nullptr, accessible + 2 * guardBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED)
    throw Refusal{gpu::cuda::errorOutOfMemory};
  std::byte *begin = static_cast<std::byte *>(mapping) + guardBytes;
  if (mprotect(begin, accessible, PROT_READ | PROT_WRITE) != 0)
    fault("the host has no memory for {} bytes", bytes);
  std::fill_n(begin, accessible, poison);
  std::byte *data = begin + offsetOfData(bytes);
  allocations[data] = {data, bytes, gpu};
  return data;
}

void release(Allocation allocation) {
  auto [data, bytes, gpu] = allocation;
  std::byte *begin = data - offsetOfData(bytes);
  std::byte *end = begin + accessibleBytes(bytes);
  if (std::count(begin, data, poison) != data - begin ||
      std::count(data + bytes, end, poison) != end - (data + bytes))
    fault("something wrote outside an allocation of {} bytes", bytes);
  munmap(begin - guardBytes, end - begin + 2 * guardBytes);
  allocations.erase(data);
}

const Allocation *findAllocation(const void *data, size_t bytes) {
  const auto *first = static_cast<const std::byte *>(data);
  auto after = allocations.upper_bound(first);
  if (after == allocations.begin())
    return nullptr;
  const Allocation &allocation = std::prev(after)->second;
  return first + bytes <= allocation.data + allocation.bytes ? &allocation : nullptr;
}

int64_t allocatedBytes(int gpu) {
  int64_t bytes = 0;
  for (const auto &[data, allocation] : allocations)
    bytes += allocation.gpu == gpu ? allocation.bytes : 0;
  return bytes;
}

} // namespace ingot::standin
