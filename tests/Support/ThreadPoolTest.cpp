#include "Support/ThreadPool.h"

#include "Support/Errors.h"
#include "Testing/Expectations.h"

#include <latch>

namespace ingot {
namespace {

TEST(ThreadPool, RunsEachTaskOnceForManyCallersAtATime) {
  ThreadPool pool(3);
  std::vector<std::jthread> callers(5);
  for (std::jthread &caller : callers)
    caller = std::jthread([&] {
      for (int count = 0; count < 300; ++count) {
        std::vector<int> runs(count);
        pool.parallelFor(count, [&](Task task) { ++runs[task.index]; });
        ASSERT_THAT(runs, testing::Each(1));
      }
    });
}

TEST(ThreadPool, WorkersTakePart) {
  ThreadPool pool(3);
  std::latch allInside(3);
  std::array<std::thread::id, 3> threads;
  pool.parallelFor(3, [&](Task task) {
    threads[task.index] = std::this_thread::get_id();
    allInside.arrive_and_wait();
  });
  EXPECT_EQ(std::set(threads.begin(), threads.end()).size(), 3);
}

TEST(ThreadPool, PreviousIsWhatThisThreadRanLastInThisLoop) {
  ThreadPool pool(4);
  for (int loop = 0; loop < 500; ++loop)
    pool.parallelFor(20, [&](Task task) {
      thread_local std::pair<int, int64_t> last;
      if (task.previous != -1) {
        EXPECT_EQ(last, std::pair(loop, task.previous));
      }
      last = {loop, task.index};
    });
}

TEST(ThreadPool, LoopsNest) {
  ThreadPool pool(2);
  std::atomic<int> runs = 0;
  pool.parallelFor(8, [&](Task) { pool.parallelFor(8, [&](Task) { ++runs; }); });
  EXPECT_EQ(runs, 64);
}

TEST(ThreadPool, AnErrorReachesTheCallerAndThePoolGoesOn) {
  ThreadPool pool(3);
  auto failLast = [](Task task) {
    if (task.index == 49)
      fail(ErrorCode::Internal, "task 49");
  };
  EXPECT_ERROR(pool.parallelFor(50, failLast), "task 49");
  std::atomic<int> runs = 0;
  pool.parallelFor(50, [&](Task) { ++runs; });
  EXPECT_EQ(runs, 50);
}

} // namespace
} // namespace ingot
