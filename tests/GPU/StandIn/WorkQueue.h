#pragma once

#include "GPU/StandIn/Grid.h"

#include <deque>
#include <functional>
#include <optional>
#include <thread>

namespace ingot::standin {

struct Work {
  /// A copy or an event, or what precedes the launch.
  std::function<void()> run;
  std::optional<KernelLaunch> launch;
  /// If set, it stands for `run`, and holds up the queue until it returns true.
  std::function<bool(bool isInGraph)> attempt;
  bool isCollective = false;
  bool isInGraph = false;
};

/// Nothing runs until somebody waits for it, so a missing wait gives poison.
struct WorkQueue {
  struct Capture {
    std::thread::id thread;
    int mode;
    bool isInvalid = false;
    std::vector<Work> graph;
    /// Set if the capture began on another stream, which takes this one's work when it waits for
    /// it.
    const WorkQueue *origin = nullptr;
    size_t taken = 0;
  };

  std::deque<Work> queued;
  std::optional<Capture> capture;

  void push(Work work);
  /// Runs the work, or as much as makes `isEnough` true. Returns false if it is held up before.
  bool drain(bool corruptsTensorCores, const bool &isEnough = false);
};

} // namespace ingot::standin
