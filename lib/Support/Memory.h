#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace ingot {

constexpr int64_t cacheLineBytes = 64;

/// Zeroed memory, aligned to a cache line. Large blocks lie on huge pages, and go back to the
/// system when they are freed.
std::shared_ptr<std::byte> allocateZeroed(int64_t bytes);

/// Lays buffers end to end in fresh pages, so that small ones lie on huge pages too. Each buffer
/// gives its pages back when it is freed, and may outlive the arena.
class Arena {
public:
  /// `capacity` is the sum of the buffers' footprints. With a `node`, the pages come from there.
  explicit Arena(int64_t capacity, std::optional<unsigned> node = std::nullopt);

  static int64_t footprint(int64_t bytes);

  /// Zeroed, and aligned to a cache line.
  std::shared_ptr<std::byte> allocate(int64_t bytes);

private:
  std::shared_ptr<std::byte> pages_;
  int64_t capacity_;
  int64_t used_ = 0;
};

/// Throws, naming `what`, if `bytes` is more than this process could ever hold.
void requireMemory(int64_t bytes, std::string_view what);

/// Gives the heap's free memory back to the system.
void trimHeap();

/// Such as "12.3 MB".
std::string formatBytes(int64_t bytes);

} // namespace ingot
