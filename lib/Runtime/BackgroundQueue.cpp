#include "Runtime/BackgroundQueue.h"

#include <algorithm>

namespace ingot {

BackgroundQueue::BackgroundQueue() : thread_([this] { serve(); }) {}

BackgroundQueue::~BackgroundQueue() {
  std::unique_lock lock(mutex_);
  isStopping_ = true;
  lock.unlock();
  changed_.notify_all();
  thread_.join();
}

void BackgroundQueue::post(size_t due, std::function<void()> job) {
  std::unique_lock lock(mutex_);
  jobs_.push_back({due, std::move(job)});
  lock.unlock();
  changed_.notify_all();
}

void BackgroundQueue::awaitDue(size_t step) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] {
    return failure_ || std::ranges::none_of(jobs_, [&](const Job &job) { return job.due <= step; });
  });
  if (failure_)
    std::rethrow_exception(failure_);
}

void BackgroundQueue::serve() {
  std::unique_lock lock(mutex_);
  while (!failure_) {
    changed_.wait(lock, [&] { return isStopping_ || !jobs_.empty(); });
    if (isStopping_)
      return;
    std::function<void()> work = std::move(jobs_.front().work);
    lock.unlock();
    std::exception_ptr thrown;
    try {
      work();
    } catch (...) {
      thrown = std::current_exception();
    }
    lock.lock();
    failure_ = thrown;
    jobs_.pop_front();
    changed_.notify_all();
  }
}

} // namespace ingot
