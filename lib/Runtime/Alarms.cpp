#include "Runtime/Alarms.h"

#include "Support/Fork.h"

namespace ingot {

void Alarms::start() {
  if (!thread_.joinable())
    thread_ = std::thread([this] { watch(); });
}

void Alarms::set(Clock::time_point time, RunId request) {
  pending_.emplace(time, request);
  if (time < nextLook_)
    changed_.notify_one();
}

void Alarms::watch() {
  std::unique_lock lock(mutex_);
  while (!isStopping_) {
    nextLook_ = pending_.empty() ? Clock::time_point::max() : pending_.begin()->first;
    if (nextLook_ <= Clock::now())
      ring_(pending_.extract(pending_.begin()).value().second);
    else
      changed_.wait_until(lock, Clock::time_point(nextLook_));
  }
}

void Alarms::stop(std::unique_lock<std::mutex> &lock) {
  isStopping_ = true;
  changed_.notify_one();
  std::thread watcher = std::move(thread_);
  lock.unlock();
  if (watcher.joinable())
    watcher.join();
  lock.lock();
}

void Alarms::forgetThread() {
  pending_.clear();
  abandon(changed_);
  abandon(thread_);
}

} // namespace ingot
