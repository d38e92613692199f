#include "GPU/StandIn/WorkQueue.h"

#include "GPU/StandIn/Faults.h"

#include <utility>

namespace ingot::standin {

void WorkQueue::push(Work work) {
  if (capture && capture->isInvalid)
    throw Refusal{captureInvalidated};
  work.isInGraph |= capture.has_value();
  if (capture)
    capture->graph.push_back(std::move(work));
  else
    queued.push_back(std::move(work));
}

bool WorkQueue::drain(bool corruptsTensorCores, const bool &isEnough) {
  // A kernel is held back, for the next to overtake it as far as that may.
  std::unique_ptr<Grid> previous;
  for (; !queued.empty() && !isEnough; queued.pop_front()) {
    Work &work = queued.front();
    std::unique_ptr<Grid> grid;
    if (work.launch) {
      work.run();
      grid = std::make_unique<Grid>(*work.launch, corruptsTensorCores);
      if (previous && work.launch->startsEarly)
        grid->startEarly();
    }
    if (previous)
      previous->finish();
    if (work.attempt && !work.attempt(work.isInGraph))
      return false;
    if (!work.launch && !work.attempt)
      work.run();
    previous = std::move(grid);
  }
  if (previous)
    previous->finish();
  return true;
}

} // namespace ingot::standin
