// Sharing out work among threads.
#pragma once

#include "GPU/Writer.h"

namespace ingot::gpu {

constexpr int mostThreads = 256;

/// So many threads keep a GPU's memory busy.
inline int64_t threadsToFill(const Target &target) { return int64_t{512} * target.multiprocessors; }

/// A number that may be too large, as where a tile juts out.
struct Clamped {
  /// The number, or else the last valid one, at which loads are safe.
  Text value;
  /// Empty if it always is.
  Text isValid;
};

/// For a `number` that stays below `reach`, and is valid below `count`.
Clamped clamp(Writer &k, std::string_view hint, const Text &number, int64_t reach, int64_t count);

/// Finishes a kernel with one thread for each position of `extents`, and no barrier.
Launch forEachPosition(Writer &k, const Shape &extents,
                       FunctionRef<void(const std::vector<Text> &)> body);

} // namespace ingot::gpu
