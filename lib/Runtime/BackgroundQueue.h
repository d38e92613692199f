#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

namespace ingot {

/// A thread that runs jobs in their order, for the length of one run. After a job has thrown, it
/// starts no more.
class BackgroundQueue {
public:
  /// The thread keeps the processors that its maker has now.
  BackgroundQueue();
  BackgroundQueue(const BackgroundQueue &) = delete;
  BackgroundQueue &operator=(const BackgroundQueue &) = delete;
  /// Waits for the job that is running, and drops the others.
  ~BackgroundQueue();

  /// The job must have ended before the step of the number `due` begins.
  void post(size_t due, std::function<void()> job);

  /// Waits for the jobs that are due before `step`. Throws what a job has thrown.
  void awaitDue(size_t step);

private:
  struct Job {
    size_t due;
    std::function<void()> work;
  };

  void serve();

  std::mutex mutex_;
  std::condition_variable changed_;
  /// The first stays while it runs.
  std::deque<Job> jobs_;
  std::exception_ptr failure_;
  bool isStopping_ = false;
  std::thread thread_;
};

} // namespace ingot
