#pragma once

#include "GPU/StandIn/Grid.h"

#include <functional>
#include <optional>
#include <thread>

namespace ingot::standin {

struct Work {
  /// A copy or an event, or what precedes the launch.
  std::function<void()> run;
  std::optional<KernelLaunch> launch;
};

/// Nothing runs until somebody waits for it, so a missing wait gives poison.
struct WorkQueue {
  struct Capture {
    std::thread::id thread;
    int mode;
    bool isInvalid = false;
    std::vector<Work> graph;
  };

  std::vector<Work> queued;
  std::optional<Capture> capture;

  void push(Work work);
  void drain(bool corruptsTensorCores);
};

} // namespace ingot::standin
