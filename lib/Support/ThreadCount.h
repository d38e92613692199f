#pragma once

namespace ingot {

/// Overrides `setNumThreads` for the work that this thread starts, for as long as it lives. Each
/// count has a pool of its own, so callers with different counts do not disturb each other.
class ThreadCount {
public:
  /// 0: the process's setting.
  explicit ThreadCount(unsigned count);
  ThreadCount(const ThreadCount &) = delete;
  ThreadCount &operator=(const ThreadCount &) = delete;
  ~ThreadCount();

  static unsigned current();

private:
  unsigned outer_;
};

} // namespace ingot
