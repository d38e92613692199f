#pragma once

#include "Support/FunctionRef.h"

#include <atomic>
#include <future>
#include <vector>

namespace ingot {

/// Shares the items from 0 up among `threads` threads, until one is not wanted or one throws.
inline void shareOut(int threads, FunctionRef<bool(int64_t item)> isWanted,
                     FunctionRef<void(int64_t item, int thread)> work) {
  std::atomic<int64_t> next = 0;
  std::atomic<bool> hasFailed = false;
  auto takeItems = [&](int thread) {
    try {
      for (int64_t item = next++; !hasFailed && isWanted(item); item = next++)
        work(item, thread);
    } catch (...) {
      hasFailed = true;
      throw;
    }
  };
  std::vector<std::future<void>> others;
  for (int thread = 1; thread < threads; ++thread)
    others.push_back(std::async(std::launch::async, takeItems, thread));
  takeItems(0);
  for (std::future<void> &other : others)
    other.get();
}

} // namespace ingot
