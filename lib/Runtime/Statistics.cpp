#include "Runtime/Statistics.h"

#include <algorithm>
#include <limits>

namespace ingot {

const std::vector<double> &Histogram::bounds() {
  static const std::vector<double> seconds = {1e-5, 2e-5,
                                              5e-5, 1e-4,
                                              2e-4, 5e-4,
                                              1e-3, 2e-3,
                                              5e-3, 0.01,
                                              0.02, 0.05,
                                              0.1,  0.2,
                                              0.5,  1,
                                              2,    5,
                                              10,   20,
                                              50,   std::numeric_limits<double>::infinity()};
  return seconds;
}

void addDuration(Histogram &histogram, std::chrono::duration<double> duration) {
  const std::vector<double> &bounds = Histogram::bounds();
  ++histogram.counts[std::ranges::lower_bound(bounds, duration.count()) - bounds.begin()];
  histogram.sum += duration.count();
}

void addOutcome(NetworkStatistics &statistics, const std::optional<Error> &error) {
  ++(!error                                         ? statistics.succeeded
     : error->code() == ErrorCode::RequestRefused   ? statistics.refused
     : error->code() == ErrorCode::Cancelled        ? statistics.cancelled
     : error->code() == ErrorCode::DeadlineExceeded ? statistics.expired
                                                    : statistics.failed);
}

} // namespace ingot
