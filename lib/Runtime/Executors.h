#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

namespace ingot {

/// Threads that start when there is work, and end when there has been none for a while. They share
/// their owner's mutex, which the caller of each method holds.
class Executors {
public:
  using Lock = std::unique_lock<std::mutex>;
  /// Gets the lock closed, and leaves it so. It opens the lock for anything long.
  using Work = std::function<void(Lock &)>;

  /// `onIdle` is called, with the lock, each time that a thread has finished its work.
  Executors(std::mutex &mutex, size_t mostThreads, std::function<void()> onIdle)
      : mutex_(mutex), mostThreads_(mostThreads), onIdle_(std::move(onIdle)) {}

  /// Whether more work would start at once.
  bool haveRoom() const { return unfinished_ < mostThreads_; }
  bool includeThisThread() const;
  void post(Work work);

  /// Ends the threads once they have done what is posted.
  void stop(Lock &lock);
  /// In the child of a fork.
  void forgetThreads();

private:
  using Threads = std::list<std::thread>;

  void serve(Threads::iterator self);

  std::mutex &mutex_;
  const size_t mostThreads_;
  std::function<void()> onIdle_;

  std::deque<Work> posted_;
  size_t unfinished_ = 0;
  bool isStopping_ = false;
  std::condition_variable changed_;
  Threads threads_;
  /// The last to have ended. The next one joins it.
  std::thread ended_;
};

} // namespace ingot
