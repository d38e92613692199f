// Fitting a schedule's temporaries into a budget.
#pragma once

#include "Lowering/Schedule/Schedule.h"

namespace ingot {

/// With its offsets, and its transfers in the background where that takes no more memory.
Schedule withoutBudget(Schedule schedule, const SwapLink &link, bool hasVariables);

/// The smallest budget that `fit` meets: what the most demanding call takes at once.
int64_t leastTemporaryBytes(Schedule schedule);

/// Recomputes and swaps so that an ordered schedule fits `budget`, which is at least the least.
/// The result has its offsets.
Schedule fit(const Schedule &schedule, int64_t budget, const SwapLink &link);

/// What fitting has added, in the backend's estimates.
struct FittingCost {
  int64_t repeats = 0, bytesOut = 0, bytesIn = 0;
  double plainSeconds = 0, repeatedSeconds = 0, waitingSeconds = 0;

  double addedSeconds() const { return repeatedSeconds + waitingSeconds; }
};
FittingCost costOf(const Schedule &schedule, const SwapLink &link);

} // namespace ingot
