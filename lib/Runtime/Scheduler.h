#pragma once

#include "Runtime/Network.h"
#include "Support/Fork.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <set>
#include <thread>

namespace ingot {

/// The HostManager's networks and its queue. A request waits, by priority, until its network has a
/// free slot and the limit on active requests allows one more. HostManager.h has the contracts.
class Scheduler {
public:
  explicit Scheduler(const HostConfig &config);
  Scheduler(const Scheduler &) = delete;
  Scheduler &operator=(const Scheduler &) = delete;
  ~Scheduler();

  /// Refuses new requests, and finishes the others.
  void shutDown();

  /// Holds `names` while `load` runs, with no lock, and then adds the networks that it returns.
  void add(const std::vector<std::string> &names, FunctionRef<std::vector<Network>()> load);
  bool contains(const std::string &name) const;
  Signature signature(const std::string &name) const;
  void remove(const std::string &name);
  void clear();

  RunId submit(const std::string &name, std::unique_ptr<ExecutionContext> context,
               ResultCallback callback, int64_t priority);
  void runBlocking(const std::string &name, ExecutionContext &context, int64_t priority);

private:
  struct Request;
  struct Entry;
  using Lock = std::unique_lock<std::mutex>;

  std::shared_ptr<Entry> find(const std::string &name) const;
  void admit(Request &request, const std::string &name, int64_t priority);
  void dispatch();
  bool hasThread(const Request &request) const;
  Request *takeNextWaiting();
  void wakeExecutor();
  void execute();
  std::optional<Error> run(Request &request);
  void retire(Request &request, Lock &lock);
  void drain(Lock &lock, const std::vector<std::shared_ptr<Entry>> &entries);
  bool isInCallback() const;
  void forgetParentsRequests();

  const size_t mostActive_;
  const size_t mostWaiting_;
  const size_t mostExecutors_;

  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Entry>> entries_;
  std::set<std::string> reservedNames_;
  std::set<Entry *> entriesWithWaiting_;
  RunId nextId_ = 0;
  size_t waiting_ = 0;
  size_t active_ = 0;
  /// Accepted, and not yet through their callback.
  size_t unfinished_ = 0;
  bool stopping_ = false;
  std::condition_variable retired_;

  /// Requests that have a slot and need an executor thread.
  std::deque<std::unique_ptr<Request>> started_;
  std::condition_variable executorWanted_;
  /// Those that are spoken for: from the grant of a slot to the end of the callback.
  size_t busyExecutors_ = 0;
  std::vector<std::thread> executors_;

  ForkHandler forkHandler_{mutex_, [this] { forgetParentsRequests(); }};
};

} // namespace ingot
