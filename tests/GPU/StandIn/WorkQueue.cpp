#include "GPU/StandIn/WorkQueue.h"

#include "GPU/StandIn/Faults.h"

#include <utility>

namespace ingot::standin {

void WorkQueue::push(Work work) {
  if (capture && capture->isInvalid)
    throw Refusal{captureInvalidated};
  (capture ? capture->graph : queued).push_back(std::move(work));
}

void WorkQueue::drain(bool corruptsTensorCores) {
  // A kernel is held back, for the next to overtake it as far as that may.
  std::unique_ptr<Grid> previous;
  for (Work &work : std::exchange(queued, {})) {
    std::unique_ptr<Grid> grid;
    if (work.launch) {
      work.run();
      grid = std::make_unique<Grid>(*work.launch, corruptsTensorCores);
      if (previous && work.launch->startsEarly)
        grid->startEarly();
    }
    if (previous)
      previous->finish();
    if (!work.launch)
      work.run();
    previous = std::move(grid);
  }
  if (previous)
    previous->finish();
}

} // namespace ingot::standin
