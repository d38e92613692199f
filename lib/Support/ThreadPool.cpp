#include "Support/ThreadPool.h"

#include "Support/Errors.h"
#include "Support/ThreadCount.h"

#include <glog/logging.h>

#include <limits>
#include <utility>

namespace ingot {
namespace {

/// Many waits between two kernels are shorter than this, and a system call would lengthen them.
constexpr std::chrono::microseconds timeBeforeYielding{5};

/// Spins until `isDone` holds or the time is up, and says which.
template <typename Predicate>
bool spinUntil(std::chrono::microseconds spinTime, Predicate isDone) {
  using Clock = std::chrono::steady_clock;
  Clock::time_point start = Clock::now();
  for (Clock::duration spent{}; spent < spinTime; spent = Clock::now() - start) {
    if (spent > timeBeforeYielding)
      std::this_thread::yield(); // The thread that is awaited may need this core.
    for (int attempt = 0; attempt < 64; ++attempt) {
      if (isDone())
        return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#endif
    }
  }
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

} // namespace

template <typename Predicate>
void ThreadPool::Bell::await(std::chrono::microseconds spinTime, Predicate isDone) {
  if (isDone() || spinUntil(spinTime, isDone))
    return;
  std::unique_lock lock(mutex_);
  ++sleepers_;
  rung_.wait(lock, isDone);
  --sleepers_;
}

void ThreadPool::Bell::ring() {
  if (sleepers_ == 0)
    return;
  mutex_.lock(); // Waits for whoever is between its last look and its sleep.
  mutex_.unlock();
  rung_.notify_all();
}

/// The pool owns these records and reuses them, so that a late worker never touches freed memory.
/// `body` may be read only while holding a task that is not yet counted as finished.
struct ThreadPool::Loop {
  std::atomic<bool> claimed = false;
  std::vector<Share> shares;
  const FunctionRef<void(Tasks &)> *body = nullptr;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  alignas(64) std::atomic<int32_t> unfinished = 0;
  Bell finished;

  void runTasks(unsigned thread) {
    Tasks tasks(this, thread);
    tasks.first_ = tasks.take();
    if (!tasks.first_)
      return;
    try {
      (*body)(tasks);
    } catch (...) {
      if (!failed.exchange(true))
        failure = std::current_exception();
      while (tasks.take()) {
      }
    }
    // Once for all its tasks, because every thread writes to this cache line.
    if (unfinished.fetch_sub(tasks.taken_) == tasks.taken_)
      finished.ring();
  }
};

std::optional<int64_t> ThreadPool::Tasks::take() {
  if (!loop_)
    return taken_ < count_ ? std::optional<int64_t>(taken_++) : std::nullopt;
  std::vector<Share> &shares = loop_->shares;
  for (; emptyShares_ < shares.size(); ++emptyShares_) {
    if (auto index = shares[(thread_ + emptyShares_) % shares.size()].take(emptyShares_ == 0)) {
      ++taken_;
      return index;
    }
  }
  return std::nullopt;
}

std::optional<Task> ThreadPool::Tasks::next() {
  std::optional<int64_t> index = first_ ? std::exchange(first_, std::nullopt) : take();
  if (!index)
    return std::nullopt;
  return Task{*index, std::exchange(previous_, *index)};
}

ThreadPool::Visit::Visit(ThreadPool &pool) {
  const PoolConfig &config = pool.config_;
  if (config.pinsThreads && !pool.firstCoreIsTaken_.exchange(true)) {
    firstCoreIsTaken_ = &pool.firstCoreIsTaken_;
    binding_.emplace(config.place.cores[0]);
  } else if (config.place.node) {
    binding_.emplace(config.place.processors());
  }
}

ThreadPool::Visit::~Visit() {
  if (firstCoreIsTaken_)
    *firstCoreIsTaken_ = false;
}

// With as many loops running as there are threads, the cores are busy and no more need help.
ThreadPool::ThreadPool(unsigned threads, PoolConfig config)
    : threads_(threads), config_(std::move(config)), loops_(threads > 1 ? threads : 0) {
  for (Loop &loop : loops_)
    loop.shares = std::vector<Share>(threads);
  try {
    for (unsigned thread = 1; thread < threads; ++thread)
      workers_.emplace_back([this, thread, count = ThreadCount::current()] {
        ThreadCount forNestedLoops(count);
        work(thread);
      });
  } catch (const std::system_error &error) {
    stopWorkers();
    fail(ErrorCode::OutOfMemory, "cannot start {} threads: {}", threads, error.what());
  }
}

ThreadPool::~ThreadPool() { stopWorkers(); }

void ThreadPool::stopWorkers() {
  stopping_ = true;
  ++loopsStarted_;
  loopStarted_.ring();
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
  shareTasks(count, [&](Tasks &tasks) {
    while (std::optional<Task> task = tasks.next())
      body(*task);
  });
}

void ThreadPool::shareTasks(int64_t count, FunctionRef<void(Tasks &)> body) {
  CHECK_LE(count, std::numeric_limits<int32_t>::max());
  Loop *loop = count > 1 ? claimLoop() : nullptr;
  if (!loop) {
    Tasks all(nullptr, 0, count);
    return body(all);
  }

  loop->body = &body;
  loop->failed.store(false, std::memory_order_relaxed);
  loop->unfinished.store(static_cast<int32_t>(count), std::memory_order_relaxed);
  for (unsigned thread = 0; thread < threads_; ++thread)
    loop->shares[thread].assign(count * thread / threads_, count * (thread + 1) / threads_);
  ++loopsStarted_;
  loopStarted_.ring();

  loop->runTasks(0);
  loop->finished.await(config_.spinTime, [&] { return loop->unfinished == 0; });
  std::exception_ptr failure = std::exchange(loop->failure, nullptr);
  loop->claimed.store(false, std::memory_order_release);
  if (failure)
    std::rethrow_exception(failure);
}

void ThreadPool::work(unsigned thread) {
  const CoreSet &place = config_.place;
  std::optional<ThreadBinding> binding;
  if (config_.pinsThreads)
    binding.emplace(place.cores[thread % place.cores.size()]);
  else if (place.node)
    binding.emplace(place.processors());

  for (uint32_t seen = loopsStarted_; !stopping_; seen = loopsStarted_) {
    for (Loop &loop : loops_)
      if (loop.claimed.load(std::memory_order_relaxed))
        loop.runTasks(thread);
    loopStarted_.await(config_.spinTime, [&] { return loopsStarted_ != seen; });
  }
}

void parallelFor(int64_t count, FunctionRef<void(int64_t)> body) {
  ThreadPool::global()->parallelFor(count, [&](Task task) { body(task.index); });
}

} // namespace ingot
