#pragma once

#include "ingot/HostManager.h"

#include <condition_variable>
#include <mutex>
#include <set>
#include <thread>

namespace ingot {

/// Calls back at the times that requests have set, on a thread of its own. It
/// shares its owner's mutex, which the caller of each method holds, and which it holds for the
/// callback.
class Alarms {
public:
  using Clock = std::chrono::steady_clock;

  Alarms(std::mutex &mutex, std::function<void(RunId)> ring)
      : mutex_(mutex), ring_(std::move(ring)) {}

  /// Must precede `set`. Throws if there is no thread yet and none can be started.
  void start();
  void set(Clock::time_point time, RunId request);
  void clear(Clock::time_point time, RunId request) { pending_.erase({time, request}); }

  void stop(std::unique_lock<std::mutex> &lock);
  /// In the child of a fork.
  void forgetThread();

private:
  void watch();

  std::mutex &mutex_;
  std::function<void(RunId)> ring_;
  std::set<std::pair<Clock::time_point, RunId>> pending_;
  /// When the thread will next look, without being told.
  Clock::time_point nextLook_ = Clock::time_point::max();
  bool isStopping_ = false;
  std::condition_variable changed_;
  std::thread thread_;
};

} // namespace ingot
