#include "Lowering/Schedule/Fit.h"

#include "Lowering/Schedule/Passes.h"

#include <glog/logging.h>

#include <algorithm>

namespace ingot {
namespace {

/// Recomputes until `swappedBytes` are left above the budget, and swaps those. The passes count
/// live bytes, so it aims a little lower, and again until the holes between the buffers fit too.
std::optional<Schedule> tryToFit(const Schedule &plain, int64_t budget, int64_t swappedBytes,
                                 const SwapLink &link) {
  constexpr int mostAttempts = 8;
  int64_t limit = budget - budget / 64;
  for (int attempt = 0; attempt < mostAttempts; ++attempt) {
    Schedule schedule = plain;
    recompute(schedule, limit + swappedBytes, link);
    swapOut(schedule, limit, link);
    overlap(schedule, limit, link);
    assignOffsets(schedule);
    if (schedule.temporaryBytes <= budget)
      return schedule;
    int64_t live = peakLiveBytes(schedule);
    if (live > limit)
      break;
    limit = live - std::max(schedule.temporaryBytes - budget, (budget >> 9) << attempt);
  }
  return std::nullopt;
}

} // namespace

Schedule withoutBudget(Schedule schedule, const SwapLink &link, bool hasVariables) {
  overlap(schedule, peakLiveBytes(schedule), link);
  if (!hasVariables) // A run that fails must not leave a temporary in a variable.
    borrowOutput(schedule);
  assignOffsets(schedule);
  return schedule;
}

int64_t leastTemporaryBytes(Schedule schedule) {
  swapOutEverything(schedule);
  return peakLiveBytes(schedule);
}

Schedule fit(const Schedule &schedule, int64_t budget, const SwapLink &link) {
  std::optional<Schedule> best;
  auto consider = [&](int64_t swappedBytes) {
    std::optional<Schedule> found = tryToFit(schedule, budget, swappedBytes, link);
    if (found &&
        (!best || costOf(*found, link).addedSeconds() < costOf(*best, link).addedSeconds()))
      best = std::move(found);
  };
  consider(0);
  // What leaves and returns behind the calls costs nothing. A sixth of the time is about half of a
  // forward pass.
  if (link.reluctance <= 1)
    consider(static_cast<int64_t>(costOf(schedule, link).plainSeconds / 6 * link.bytesPerSecond));
  if (!best)
    consider(peakLiveBytes(schedule));
  if (best)
    return std::move(*best);

  Schedule barest = schedule;
  swapOutEverything(barest);
  assignOffsets(barest);
  CHECK_LE(barest.temporaryBytes, budget);
  return barest;
}

FittingCost costOf(const Schedule &schedule, const SwapLink &link) {
  FittingCost cost;
  double now = 0, linkFree = 0;
  // When the swaps that each step awaits have ended.
  std::vector<double> readyAt(schedule.steps.size() + 1);
  for (size_t index = 0; const Schedule::Step &step : schedule.steps) {
    if (step.isSwap()) {
      int64_t bytes = schedule.bytesMovedBy(step);
      (step.is(Transfer::Kind::SwapOut) ? cost.bytesOut : cost.bytesIn) += bytes;
      linkFree = std::max(linkFree, now) + link.secondsFor(bytes);
      readyAt[index + step.stepsAlongside() + 1] = linkFree;
    }
    cost.repeats += step.isRepeat;
    (step.isRepeat ? cost.repeatedSeconds : cost.plainSeconds) += step.seconds;
    now += step.seconds;
    double wait = std::max(0.0, readyAt[++index] - now);
    cost.waitingSeconds += wait;
    now += wait;
  }
  return cost;
}

} // namespace ingot
