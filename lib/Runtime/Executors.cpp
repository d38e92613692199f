#include "Runtime/Executors.h"

#include "Support/Fork.h"

#include <glog/logging.h>

#include <utility>

namespace ingot {
namespace {

constexpr std::chrono::seconds longestIdle{1};

thread_local const Executors *ownerOfThisThread = nullptr;

} // namespace

bool Executors::includeThisThread() const { return ownerOfThisThread == this; }

void Executors::post(Work work) {
  posted_.push_back(std::move(work));
  if (++unfinished_ <= threads_.size() || threads_.size() == mostThreads_)
    return changed_.notify_one();
  auto self = threads_.emplace(threads_.end());
  try {
    *self = std::thread([this, self] { serve(self); });
  } catch (const std::system_error &error) {
    threads_.erase(self);
    LOG(WARNING) << "a request waits because no thread can be started: " << error.what();
  }
}

void Executors::serve(Threads::iterator self) {
  ownerOfThisThread = this;
  Lock lock(mutex_);
  while (true) {
    changed_.wait_for(lock, longestIdle, [&] { return !posted_.empty() || isStopping_; });
    if (posted_.empty())
      break;
    Work work = std::move(posted_.front());
    posted_.pop_front();
    work(lock);
    --unfinished_;
    onIdle_();
  }
  std::thread previous = std::exchange(ended_, std::move(*self));
  threads_.erase(self);
  if (isStopping_)
    changed_.notify_all();
  lock.unlock();
  if (previous.joinable())
    previous.join();
}

void Executors::stop(Lock &lock) {
  isStopping_ = true;
  changed_.notify_all();
  changed_.wait(lock, [&] { return threads_.empty(); });
  if (std::thread last = std::move(ended_); last.joinable())
    last.join();
}

void Executors::forgetThreads() {
  unfinished_ = 0;
  abandon(posted_);
  abandon(changed_);
  abandon(threads_);
  abandon(ended_);
}

} // namespace ingot
