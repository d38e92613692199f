#include "Support/Memory.h"

#include "Support/Arithmetic.h"
#include "Support/Machine.h"
#include "Support/MemoryCeiling.h"
#include "Support/Topology.h"

#include <glog/logging.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <utility>

namespace ingot {
namespace {

constexpr int64_t smallestMappedBytes = 256 << 10;
constexpr int64_t hugePageBytes = 2 << 20;

thread_local const MemoryCeiling *ceiling = nullptr;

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

/// Gives back the pages that lie wholly inside a buffer.
void releasePages(void *start, size_t bytes) {
  size_t pageBytes = sysconf(_SC_PAGESIZE);
  if (std::align(pageBytes, pageBytes, start, bytes))
    madvise(start, bytes - bytes % pageBytes, MADV_DONTNEED);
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

Arena::Arena(int64_t capacity, std::optional<unsigned> node) : capacity_(capacity) {
  requireMemory(capacity, "a buffer");
  if (capacity == 0)
    return;
  pages_ = mapZeroed(capacity);
  if (node)
    preferNode({pages_.get(), static_cast<size_t>(capacity)}, *node);
}

// Even an empty buffer has an address of its own.
int64_t Arena::footprint(int64_t bytes) {
  return std::max<int64_t>(1, ceilDiv(bytes, cacheLineBytes)) * cacheLineBytes;
}

std::shared_ptr<std::byte> Arena::allocate(int64_t bytes) {
  std::byte *start = pages_.get() + used_;
  used_ += footprint(bytes);
  CHECK_LE(used_, capacity_);
  // A weak pointer keeps the deleter alive, and must not keep the pages.
  return {start, [pages = pages_, bytes](std::byte *buffer) mutable {
            releasePages(buffer, bytes);
            pages.reset();
          }};
}

MemoryCeiling::MemoryCeiling(int64_t bytes, std::string setting)
    : bytes(bytes), setting(std::move(setting)), outer_(ceiling) {
  if (!outer_ || bytes < outer_->bytes)
    ceiling = this;
}

MemoryCeiling::~MemoryCeiling() { ceiling = outer_; }

void requireMemory(int64_t bytes, std::string_view what) {
  if (ceiling && bytes > ceiling->bytes)
    fail(ErrorCode::InvalidArgument, "{} needs {}, and {} allows {}", what, formatBytes(bytes),
         ceiling->setting, formatBytes(ceiling->bytes));
  if (bytes > usableMemory())
    fail(ErrorCode::OutOfMemory, "{} needs {}, and this machine has {}", what, formatBytes(bytes),
         formatBytes(usableMemory()));
}

// Where a program brings its own allocator, this is the first use of glibc's, which then sets
// itself up without a lock.
void trimHeap() {
  static std::mutex mutex;
  std::lock_guard lock(mutex);
  malloc_trim(0);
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
