#include "Support/ThreadPool.h"

#include "Support/Errors.h"
#include "Support/Machine.h"
#include "ingot/Threads.h"

#include <glog/logging.h>

#include <chrono>
#include <limits>
#include <mutex>
#include <optional>

namespace ingot {
namespace {

constexpr unsigned mostThreads = 1024;

/// Long enough to bridge the gap between two kernels, so that no worker sleeps inside a request.
constexpr std::chrono::microseconds spinTime{500};

/// Spins until `isDone` holds or the spin time is up, and says which.
template <typename Predicate>
bool spinUntil(Predicate isDone) {
  auto deadline = std::chrono::steady_clock::now() + spinTime;
  do {
    for (int attempt = 0; attempt < 64; ++attempt) {
      if (isDone())
        return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#endif
    }
    std::this_thread::yield(); // The thread that is awaited may need this core.
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

/// One thread's part of a loop: a range of tasks that can be taken from either end.
class alignas(64) Share {
public:
  void assign(int64_t begin, int64_t end) {
    range_.store({static_cast<uint32_t>(begin), static_cast<uint32_t>(end)},
                 std::memory_order_release);
  }

  std::optional<int64_t> take(bool fromFront) {
    Range range = range_.load(std::memory_order_relaxed);
    while (range.begin < range.end) {
      Range rest =
          fromFront ? Range{range.begin + 1, range.end} : Range{range.begin, range.end - 1};
      if (range_.compare_exchange_weak(range, rest, std::memory_order_acquire))
        return fromFront ? range.begin : rest.end;
    }
    return std::nullopt;
  }

private:
  struct alignas(8) Range {
    uint32_t begin, end;
  };
  std::atomic<Range> range_ = Range{0, 0};
};

std::mutex globalMutex;
std::shared_ptr<ThreadPool> globalPool;

} // namespace

/// The pool owns these records and reuses them, so that a late worker never touches freed memory.
/// `body` and `serial` may be read only while holding an unfinished task.
struct ThreadPool::Loop {
  std::atomic<bool> claimed = false;
  std::vector<Share> shares;
  const FunctionRef<void(Task)> *body = nullptr;
  uint64_t serial = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  alignas(64) std::atomic<int32_t> unfinished = 0;

  void runTasks(unsigned thread) {
    int64_t previous = -1;
    uint64_t previousSerial = 0;
    for (size_t step = 0; step < shares.size(); ++step) {
      while (auto index = shares[(thread + step) % shares.size()].take(step == 0)) {
        run({*index, previousSerial == serial ? previous : -1});
        previous = *index;
        previousSerial = serial;
        if (unfinished.fetch_sub(1) == 1)
          unfinished.notify_one();
      }
    }
  }

  void run(Task task) {
    try {
      if (!failed.load(std::memory_order_relaxed))
        (*body)(task);
    } catch (...) {
      if (!failed.exchange(true))
        failure = std::current_exception();
    }
  }

  void awaitTasks() {
    if (spinUntil([&] { return unfinished.load() == 0; }))
      return;
    while (int32_t left = unfinished.load())
      unfinished.wait(left);
  }
};

// With as many loops running as there are threads, the cores are busy and no more need help.
ThreadPool::ThreadPool(unsigned threads) : threads_(threads), loops_(threads > 1 ? threads : 0) {
  for (Loop &loop : loops_)
    loop.shares = std::vector<Share>(threads);
  try {
    for (unsigned thread = 1; thread < threads; ++thread)
      workers_.emplace_back([this, thread] { work(thread); });
  } catch (const std::system_error &error) {
    stopWorkers();
    fail(ErrorCode::OutOfMemory, "cannot start {} threads: {}", threads, error.what());
  }
}

ThreadPool::~ThreadPool() { stopWorkers(); }

void ThreadPool::stopWorkers() {
  stopping_ = true;
  ++loopsStarted_;
  loopsStarted_.notify_all();
  for (std::thread &worker : workers_)
    worker.join();
}

ThreadPool::Loop *ThreadPool::claimLoop() {
  for (Loop &loop : loops_)
    if (!loop.claimed.exchange(true, std::memory_order_acquire))
      return &loop;
  return nullptr;
}

void ThreadPool::parallelFor(int64_t count, FunctionRef<void(Task)> body) {
  CHECK_LE(count, std::numeric_limits<int32_t>::max());
  Loop *loop = count > 1 ? claimLoop() : nullptr;
  if (!loop) {
    for (int64_t index = 0; index < count; ++index)
      body({index, index - 1});
    return;
  }

  loop->body = &body;
  ++loop->serial;
  loop->failed = false;
  loop->unfinished = static_cast<int32_t>(count);
  for (unsigned thread = 0; thread < threads_; ++thread)
    loop->shares[thread].assign(count * thread / threads_, count * (thread + 1) / threads_);
  ++loopsStarted_;
  loopsStarted_.notify_all();

  loop->runTasks(0);
  loop->awaitTasks();
  std::exception_ptr failure = std::exchange(loop->failure, nullptr);
  loop->claimed.store(false, std::memory_order_release);
  if (failure)
    std::rethrow_exception(failure);
}

void ThreadPool::work(unsigned thread) {
  for (uint32_t seen = loopsStarted_; !stopping_; seen = loopsStarted_) {
    for (Loop &loop : loops_)
      if (loop.claimed.load(std::memory_order_relaxed))
        loop.runTasks(thread);
    awaitLoopAfter(seen);
  }
}

void ThreadPool::awaitLoopAfter(uint32_t seen) {
  if (!spinUntil([&] { return loopsStarted_.load() != seen; }))
    loopsStarted_.wait(seen);
}

std::shared_ptr<ThreadPool> ThreadPool::global() {
  std::lock_guard lock(globalMutex);
  if (!globalPool)
    globalPool = std::make_shared<ThreadPool>(std::min(usableCores(), mostThreads));
  return globalPool;
}

void setNumThreads(unsigned count) {
  if (count > mostThreads)
    fail(ErrorCode::InvalidArgument, "{} threads are more than the limit of {}", count,
         mostThreads);
  auto pool = count == 0 ? nullptr : std::make_shared<ThreadPool>(count);
  std::lock_guard lock(globalMutex);
  globalPool.swap(pool);
}

unsigned numThreads() { return ThreadPool::global()->threads(); }

void parallelFor(int64_t count, FunctionRef<void(int64_t)> body) {
  ThreadPool::global()->parallelFor(count, [&](Task task) { body(task.index); });
}

} // namespace ingot
