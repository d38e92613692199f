// The scheduler's records. Its mutex guards them, except where a comment says otherwise.
#pragma once

#include "Runtime/Network.h"

#include <condition_variable>
#include <deque>

namespace ingot {

struct Lane;
struct Run;

/// While it runs, its Job belongs to the thread that runs it.
struct Request : Job {
  using Clock = std::chrono::steady_clock;

  RunId id = 0;
  int64_t priority = 0;
  Clock::time_point arrival;
  std::optional<Clock::time_point> deadline;
  std::shared_ptr<Lane> lane;
  /// Null while it waits.
  Run *run = nullptr;
  /// Why it was stopped from outside. That outranks the run's own result.
  std::optional<Error> verdict;
  bool hasEnded = false;

  /// For a blocking request, which lives on its caller's stack.
  std::condition_variable *caller = nullptr;
  /// If that caller is to run it.
  std::optional<size_t> grantedSlot;

  /// For the others, which the scheduler owns once they are admitted.
  std::unique_ptr<ExecutionContext> ownedContext;
  ResultCallback callback;
};

/// A request or a batch of them, on its way through a network's stages.
struct Run {
  size_t frame = 0;
  /// Requests. Empty while the frame is free.
  std::vector<Job *> members;
  Request::Clock::time_point start;
  /// For each stage, the predecessors that have yet to finish.
  std::vector<size_t> waitsFor;
  /// The stages that are ready or running. The run ends with the last.
  size_t openStages = 0;
  std::optional<Error> error;
  /// Kernels read it without the mutex.
  std::atomic<bool> stops = false;
};

/// One network, with its queue and who is using each of its slots.
struct Lane {
  struct Stage {
    /// For each slot. Null if it is free.
    std::vector<Run *> occupants;
    /// The runs that wait for one.
    std::deque<Run *> ready;
  };
  /// By priority, then by arrival.
  using Queue = std::map<std::pair<int64_t, RunId>, Request *>;

  Network network;
  /// Shared with the lane that it replaced.
  std::shared_ptr<NetworkStatistics> statistics = std::make_shared<NetworkStatistics>();
  Queue waiting;
  std::vector<Stage> stages;
  std::deque<Run> runs;
  std::vector<Run *> freeRuns;
  /// Accepted, and not yet through their callback.
  size_t unfinished = 0;
  /// No more requests will come, so a batch waits for none.
  bool isClosed = false;

  /// With nothing waiting and nothing running.
  void reset() {
    waiting.clear();
    unfinished = statistics->waiting = statistics->running = 0;
    stages.clear();
    for (const Network::Stage &stage : network.stages)
      stages.push_back({std::vector<Run *>(stage.slots.size())});
    runs = std::deque<Run>(network.frames.size());
    freeRuns.clear();
    for (size_t frame = runs.size(); frame-- > 0;)
      freeRuns.emplace_back(&runs[frame])->frame = frame;
  }
};

} // namespace ingot
