#include "Support/Fork.h"

#include <glog/logging.h>
#include <pthread.h>

#include <condition_variable>
#include <set>

namespace ingot {

class ForkGate {
public:
  /// Never destroyed: threads may wait at it while the process exits.
  static ForkGate &get() {
    static auto *gate = new ForkGate();
    return *gate;
  }

  void enter() {
    if (depth++ > 0)
      return;
    Lock lock(mutex_);
    changed_.wait(lock, [&] { return closers_ == 0; });
    ++threadsInside_;
  }

  void leave() {
    if (--depth > 0)
      return;
    Lock lock(mutex_);
    --threadsInside_;
    if (closers_ > 0)
      changed_.notify_all();
  }

  void closeForOthers() {
    enter();
    close();
  }

  void add(const ForkHandler *handler) {
    Lock lock(mutex_);
    handlers_.insert(handler);
  }

  void remove(const ForkHandler *handler) {
    Lock lock(mutex_);
    handlers_.erase(handler);
  }

private:
  using Lock = std::unique_lock<std::mutex>;

  ForkGate() {
    CHECK_EQ(pthread_atfork([] { get().prepare(); }, [] { get().resumeParent(); },
                            [] { get().resumeChild(); }),
             0);
  }

  Lock close() {
    Lock lock(mutex_);
    ++closers_;
    changed_.wait(lock, [&] { return threadsInside_ == (depth > 0 ? 1 : 0); });
    return lock;
  }

  void prepare() {
    close().release();
    for (const ForkHandler *handler : handlers_)
      handler->mutex_.lock();
  }

  void resumeParent() {
    --closers_;
    changed_.notify_all();
    unlockAll();
  }

  void resumeChild() {
    closers_ = 0;
    abandon(changed_);
    for (const ForkHandler *handler : handlers_)
      handler->resetInChild_();
    unlockAll();
  }

  void unlockAll() {
    for (const ForkHandler *handler : handlers_)
      handler->mutex_.unlock();
    mutex_.unlock();
  }

  /// The guards that this thread holds.
  static inline thread_local int depth = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  int threadsInside_ = 0;
  int closers_ = 0;
  std::set<const ForkHandler *> handlers_;
};

ForkGuard::ForkGuard() { ForkGate::get().enter(); }

ForkGuard::~ForkGuard() { ForkGate::get().leave(); }

ForkHandler::ForkHandler(std::mutex &mutex, std::function<void()> resetInChild)
    : mutex_(mutex), resetInChild_(std::move(resetInChild)) {
  ForkGate::get().add(this);
}

ForkHandler::~ForkHandler() { ForkGate::get().remove(this); }

void endGuardedWork() { ForkGate::get().closeForOthers(); }

} // namespace ingot
