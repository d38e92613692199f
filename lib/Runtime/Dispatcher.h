#pragma once

#include "Runtime/Alarms.h"
#include "Runtime/Executors.h"
#include "Runtime/Requests.h"

#include <unordered_map>

namespace ingot {

/// Takes requests from their arrival to their callback. One waits, by priority, until its network
/// has a free frame and a free slot for its first stage, and the limits allow one more. Later
/// stages go before new requests. The caller of each method holds the mutex.
class Dispatcher {
public:
  using Lock = std::unique_lock<std::mutex>;

  Dispatcher(std::mutex &mutex, const HostConfig &config, const Devices &devices);

  /// Queues a request for its lane, and then owns it if it has a callback. Or it says why not:
  /// under overload that is too common for an exception.
  std::optional<Error> admit(Request &request);
  /// Waits for an admitted blocking request, runs it if that falls to this thread, and retires it.
  void await(Request &request, Lock &lock);
  /// Ends a request with this error, unless it has ended or has one already.
  bool stop(RunId id, const Error &error);
  void setDeviceFailed(size_t device, bool hasFailed);

  /// Waits until the lanes have no requests, or until there are none at all.
  void drain(std::span<const std::shared_ptr<Lane>> lanes, Lock &lock);
  void shutDown(Lock &lock);
  bool isInCallback() const { return executors_.includeThisThread(); }

  /// Starts all that can start.
  void dispatch();
  /// In the child of a fork, once each lane is reset.
  void forgetRequests();

private:
  std::optional<size_t> freeSlot(const Lane &lane, size_t stage) const;
  std::optional<Error> deviceFailureOf(const Lane &lane) const;
  Error failureOf(size_t device) const;

  void startReadyStages();
  bool startNextRun();
  size_t batchThatCanStart(const Lane &lane) const;
  void startRun(Lane &lane, Lane::Queue::iterator first, size_t count);
  void leaveQueue(Request &request);
  void makeReady(Lane &lane, Run &run, size_t stage);
  void startStage(Lane &lane, Run &run, size_t stage, size_t slot);
  void runStage(Lane &lane, Run &run, size_t stage, size_t slot, Lock &lock);

  void ring(RunId id);
  void stopRun(Lane &lane, Run &run, const Error &error);
  std::vector<Request *> endRun(Lane &lane, Run &run);
  /// Says whether a callback is due.
  bool end(Request &request, const std::optional<Error> &error);
  void postCallback(Request &request);
  void callBack(Request &request, Lock &lock);
  void retire(Request &request, Lock &lock);

  const Devices &devices_;
  const size_t mostActive_;
  const size_t mostWaiting_;

  /// Those that have not ended.
  std::unordered_map<RunId, Request *> requests_;
  std::set<Lane *> lanesWithWaiting_, lanesWithReady_;
  size_t waiting_ = 0;
  size_t active_ = 0;
  /// Accepted, and not yet through their callback.
  size_t unfinished_ = 0;
  std::condition_variable retired_;

  Executors executors_;
  Alarms alarms_;
};

/// Calls a request's callback with its error. The mutex is open.
void report(Request &request);

} // namespace ingot
