// --auto_mode: it times a few steps of the plans that may be the fastest.
#pragma once

#include "TrainBench/Plan.h"

namespace ingot {

/// Compiling and timing, which the search leaves to its caller.
class Trials {
public:
  virtual ~Trials() = default;

  /// The seconds of one step on the whole job. Throws OutOfMemory if the plan does not fit.
  virtual double time(const Plan &plan) = 0;
  /// The images a second of each device of the job, of which this rank has `devices`, on its own.
  virtual std::vector<double> speeds(const std::vector<DeviceConfig> &devices) = 0;
};

/// `choices` are the sets of this rank's devices to try, the smallest first.
Plan searchPlan(int64_t globalBatchSize, const std::vector<std::vector<DeviceConfig>> &choices,
                Trials &trials);

/// Passes a line about each trial to `log`.
Plan measurePlan(const Network &network, const RunOptions &options,
                 const std::function<void(const std::string &)> &log);

} // namespace ingot
