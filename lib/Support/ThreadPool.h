#pragma once

#include "Support/FunctionRef.h"

#include <atomic>
#include <cstdint>
#include <memory>
#include <thread>
#include <vector>

namespace ingot {

struct Task {
  int64_t index;
  /// The task of the same loop that this thread ran just before, or -1. It lets a task reuse what
  /// its predecessor left in the thread's scratch memory.
  int64_t previous;
};

/// Runs the tasks of parallel loops. Any number of threads may start loops at once.
///
/// Each thread begins with the same contiguous share of every loop, so it finds the previous
/// layer's results in its own cache, and then steals from the ends of the other shares. A loop ends
/// when its tasks are done: it never waits for a worker that has not taken one.
class ThreadPool {
public:
  /// `threads` counts the caller.
  explicit ThreadPool(unsigned threads);
  ThreadPool(const ThreadPool &) = delete;
  ThreadPool &operator=(const ThreadPool &) = delete;
  ~ThreadPool();

  /// The pool of the process, which `setNumThreads` replaces.
  static std::shared_ptr<ThreadPool> global();

  unsigned threads() const { return threads_; }

  /// Runs `body` for each index below `count`. If tasks throw, one exception is thrown on.
  void parallelFor(int64_t count, FunctionRef<void(Task)> body);

private:
  struct Loop;

  Loop *claimLoop();
  void work(unsigned thread);
  void awaitLoopAfter(uint32_t seen);
  void stopWorkers();

  unsigned threads_;
  std::vector<Loop> loops_;
  alignas(64) std::atomic<uint32_t> loopsStarted_ = 0;
  std::atomic<bool> stopping_ = false;
  std::vector<std::thread> workers_;
};

/// Runs `body(index)` for each index below `count` on the pool of the process.
void parallelFor(int64_t count, FunctionRef<void(int64_t)> body);

} // namespace ingot
