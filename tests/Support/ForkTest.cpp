#include "Support/Fork.h"

#include "Support/ThreadCount.h"
#include "Support/ThreadPool.h"
#include "Testing/Children.h"
#include "ingot/Threads.h"

#include <latch>

namespace ingot {
namespace {

/// Returns only if all of the pool's threads are there to take a task.
void meetAllThreads() {
  unsigned threads = ThreadPool::global()->threads();
  std::latch allInside(threads);
  parallelFor(threads, [&](int64_t) { allInside.arrive_and_wait(); });
}

TEST(Fork, TheChildHasAllItsThreads) {
  ThreadCount count(2);
  meetAllThreads();
  expectChildPasses(meetAllThreads);
  meetAllThreads();
}

TEST(Fork, WaitsForGuardedWorkEvenIfItNeverPauses) {
  std::atomic<int> inside = 0;
  std::latch started(2);
  auto work = [&](const std::stop_token &stop) {
    for (started.count_down(); !stop.stop_requested();) {
      ForkGuard guard;
      ++inside;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      ForkGuard nested;
      --inside;
    }
  };
  std::jthread first(work);
  std::jthread second(work);
  started.wait();
  for (int round = 0; round < 5; ++round)
    expectChildPasses([&] {
      ForkGuard guard;
      EXPECT_EQ(inside, 0);
    });
}

TEST(ThreadCount, HoldsForThisThreadAndItsWorkersAlone) {
  unsigned usual = numThreads();
  {
    ThreadCount count(usual + 1);
    std::shared_ptr<ThreadPool> pool = ThreadPool::global();
    std::latch allInside(pool->threads());
    parallelFor(pool->threads(), [&](int64_t) {
      EXPECT_EQ(numThreads(), usual + 1);
      EXPECT_EQ(ThreadPool::global(), pool);
      allInside.arrive_and_wait();
    });
    std::jthread([&] { EXPECT_EQ(numThreads(), usual); }).join();
  }
  EXPECT_EQ(numThreads(), usual);
}

} // namespace
} // namespace ingot
