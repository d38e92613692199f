// What keeps Ingot usable in the child of a fork, where all threads but one have vanished.
#pragma once

#include <functional>
#include <memory>
#include <mutex>

namespace ingot {

/// Marks work that may hold a lock, Ingot's or a library's: fork waits until no other thread has
/// a guard, and new ones wait for the fork. Guards nest. While it has one, a thread must not wait
/// for another that has yet to take its own, nor for anything that the caller of fork may hold.
class ForkGuard {
public:
  ForkGuard();
  ForkGuard(const ForkGuard &) = delete;
  ForkGuard &operator=(const ForkGuard &) = delete;
  ~ForkGuard();
};

/// Makes fork hold `mutex`, so that the child finds its data whole, and lets the child forget the
/// threads that it lacks. No thread may take its first ForkGuard while it holds `mutex`.
class ForkHandler {
public:
  ForkHandler(std::mutex &mutex, std::function<void()> resetInChild);
  ForkHandler(const ForkHandler &) = delete;
  ForkHandler &operator=(const ForkHandler &) = delete;
  ~ForkHandler();

private:
  friend class ForkGate;

  std::mutex &mutex_;
  std::function<void()> resetInChild_;
};

/// Empties `owner` without destroying what it held, which would wait for the parent's threads.
template <typename Owner>
void abandon(Owner &owner) {
  std::construct_at(&owner);
}

/// Waits for the other threads' guards to end, and grants them no more. It is for a process that
/// exits with threads running, before static objects are destroyed under them.
void endGuardedWork();

} // namespace ingot
