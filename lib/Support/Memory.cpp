#include "Support/Memory.h"

#include "Support/Arithmetic.h"
#include "Support/Machine.h"

#include <sys/mman.h>

#include <cstring>

namespace ingot {
namespace {

constexpr int64_t smallestMappedBytes = 256 << 10;
constexpr int64_t hugePageBytes = 2 << 20;

std::shared_ptr<std::byte> mapZeroed(int64_t bytes) {
  // Only aligned stretches can become huge pages, so map one more and start on a boundary.
  int64_t alignment = bytes >= hugePageBytes ? hugePageBytes : 1;
  size_t mappedBytes = bytes + alignment - 1;
  void *mapping =
      mmap(nullptr, mappedBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED)
    fail(ErrorCode::OutOfMemory, "cannot allocate {}", formatBytes(bytes));
  void *start = mapping;
  size_t space = mappedBytes;
  std::align(alignment, bytes, start, space);
  if (bytes >= hugePageBytes)
    madvise(start, bytes, MADV_HUGEPAGE);
  return {static_cast<std::byte *>(start), [=](std::byte *) { munmap(mapping, mappedBytes); }};
}

} // namespace

std::shared_ptr<std::byte> allocateZeroed(int64_t bytes) {
  requireMemory(bytes, "a buffer");
  if (bytes >= smallestMappedBytes)
    return mapZeroed(bytes);
  constexpr std::align_val_t alignment{cacheLineBytes};
  auto *start = static_cast<std::byte *>(::operator new(bytes, alignment));
  std::memset(start, 0, bytes);
  return {start, [](std::byte *block) { ::operator delete(block, alignment); }};
}

void requireMemory(int64_t bytes, std::string_view what) {
  if (bytes > usableMemory())
    fail(ErrorCode::OutOfMemory, "{} needs {}, and this machine has {}", what, formatBytes(bytes),
         formatBytes(usableMemory()));
}

std::string formatBytes(int64_t bytes) {
  auto amount = static_cast<double>(bytes);
  if (amount < 1e3)
    return fmt::format("{} bytes", bytes);
  if (amount < 1e6)
    return fmt::format("{:.1f} kB", amount / 1e3);
  if (amount < 1e9)
    return fmt::format("{:.1f} MB", amount / 1e6);
  return fmt::format("{:.1f} GB", amount / 1e9);
}

} // namespace ingot
