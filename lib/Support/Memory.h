#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace ingot {

constexpr int64_t cacheLineBytes = 64;

/// Zeroed memory, aligned to a cache line. Large blocks lie on huge pages, and go back to the
/// system when they are freed.
std::shared_ptr<std::byte> allocateZeroed(int64_t bytes);

/// Throws, naming `what`, if `bytes` is more than this process could ever hold.
void requireMemory(int64_t bytes, std::string_view what);

/// Such as "12.3 MB".
std::string formatBytes(int64_t bytes);

} // namespace ingot
