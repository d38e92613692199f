#include "TrainBench/AutoPlan.h"

#include "Common/DeviceList.h"
#include "Common/Ranks.h"
#include "Runtime/MpiJob.h"
#include "TrainBench/Engine.h"
#include "Training/BatchSplit.h"
#include "ingot/Threads.h"

#include <algorithm>
#include <fmt/format.h>

#include <cmath>

namespace ingot {
namespace {

using DeviceSet = std::vector<DeviceConfig>;

/// The images for a device with which the search starts.
constexpr int64_t firstBatchSize = 16;
/// A plan must take less than this part of another's time to count as faster.
constexpr double clearGain = 0.97;

struct Timed {
  Plan plan;
  double seconds = INFINITY;
};

/// Numbers of stages that divide the batch and leave each device an image, the most first. Each is
/// at least half as many again as the next.
std::vector<int64_t> stageChoices(int64_t global, int64_t devices) {
  std::vector<int64_t> choices;
  for (int64_t stages = 1; stages * devices <= global; ++stages)
    if (global % stages == 0 && (choices.empty() || 2 * stages >= 3 * choices.back()))
      choices.push_back(stages);
  std::ranges::reverse(choices);
  return choices;
}

class Search {
public:
  Search(int64_t global, Trials &trials) : global_(global), trials_(trials) {}

  /// From a middling batch it tries larger ones for as long as that pays, and else smaller ones.
  Timed bestOn(const DeviceSet &devices) {
    std::vector<double> speeds = trials_.speeds(devices);
    std::vector<int64_t> choices = stageChoices(global_, std::ssize(speeds));
    if (choices.empty()) {
      obstacle_ = Error(ErrorCode::InvalidArgument,
                        fmt::format("--global_batch_size={} is too small for {} devices", global_,
                                    speeds.size()));
      return {};
    }
    auto attempt = [&](int64_t choice) {
      return tryPlan({devices, divideRows(global_ / choices[choice], speeds), choices[choice]});
    };
    // BatchNorm may refuse a stage of one image, so that is only tried as a smaller batch.
    int64_t start = choices.size() > 1 && choices[0] == global_ ? 1 : 0;
    while (start + 1 < std::ssize(choices) &&
           global_ / choices[start + 1] <= firstBatchSize * std::ssize(speeds))
      ++start;

    Timed best = attempt(start);
    bool hasGained = false;
    for (int64_t choice = start + 1; choice < std::ssize(choices) && std::isfinite(best.seconds);
         ++choice) {
      Timed larger = attempt(choice);
      bool gains = larger.seconds < clearGain * best.seconds;
      if (clearGain * larger.seconds <= best.seconds) // BatchNorm prefers the larger of two equals.
        best = larger;
      if (!gains)
        break;
      hasGained = true;
    }
    for (int64_t choice = start - 1; choice >= 0 && !hasGained; --choice) {
      Timed smaller = attempt(choice);
      if (smaller.seconds < clearGain * best.seconds)
        best = smaller;
      else if (std::isfinite(best.seconds))
        break;
    }
    return orWithEqualShares(best, speeds);
  }

  /// Why the last plan that could not run could not.
  const Error &obstacle() const { return *obstacle_; }

private:
  /// Speeds are measured apart, so a small difference may be noise, or be gone when all work
  /// together.
  Timed orWithEqualShares(const Timed &best, const std::vector<double> &speeds) {
    auto [slowest, fastest] = std::ranges::minmax(speeds);
    if (!std::isfinite(best.seconds) || 2 * slowest < fastest)
      return best;
    Plan plan = best.plan;
    plan.shares = divideRows(plan.stageSize(), std::vector<double>(speeds.size(), 1));
    Timed equal = plan.shares == best.plan.shares ? best : tryPlan(plan);
    return clearGain * equal.seconds <= best.seconds ? equal : best;
  }

  Timed tryPlan(const Plan &plan) try {
    return {plan, trials_.time(plan)};
  } catch (const Error &error) {
    if (error.code() != ErrorCode::OutOfMemory && plan.stageSize() > 1)
      throw;
    obstacle_ = Error(error.code(), fmt::format("--auto_mode finds no plan that fits: with {}: {}",
                                                plan.flags(), error.what()));
    return {};
  }

  int64_t global_;
  Trials &trials_;
  std::optional<Error> obstacle_;
};

class MeasuredTrials final : public Trials {
public:
  MeasuredTrials(const Network &network, const RunOptions &options,
                 const std::function<void(const std::string &)> &log)
      : network_(network), options_(options), log_(log) {}

  double time(const Plan &plan) override try {
    double seconds = timeSteps(plan, options_.training.usesMpi);
    log_(fmt::format("Tried {}: {:.1f} examples/second\n", plan.flags(),
                     static_cast<double>(plan.globalBatchSize()) / seconds));
    return seconds;
  } catch (const Error &error) {
    if (error.code() == ErrorCode::OutOfMemory)
      log_(fmt::format("Tried {}: it does not fit\n", plan.flags()));
    throw;
  }

  std::vector<double> speeds(const DeviceSet &devices) override {
    std::map<std::string, double> byKind;
    for (const DeviceConfig &device : devices)
      byKind[kindOf(device)] = 0;
    if (byKind.size() == 1 && mpi::size() == 1)
      return std::vector<double>(devices.size(), 1);
    std::vector<double> own;
    for (const DeviceConfig &device : devices) {
      double &speed = byKind[kindOf(device)];
      own.push_back(speed = speed > 0 ? speed : speedAlone(device));
    }
    std::vector<double> all = mpi::allGather(own);
    log_(fmt::format("Each device alone: {:.1f} examples/second\n", fmt::join(all, ", ")));
    return all;
  }

private:
  static std::string kindOf(const DeviceConfig &device) {
    return isGpuBackend(device.backendName) ? device.backendName + gpuName(device)
                                            : device.backendName;
  }

  double speedAlone(const DeviceConfig &device) const {
    for (int64_t batch = std::min(firstBatchSize, *options_.globalBatchSize);; batch /= 2) {
      try {
        return static_cast<double>(batch) / timeSteps({{device}, {batch}}, false);
      } catch (const Error &error) {
        if (error.code() != ErrorCode::OutOfMemory || batch == 1)
          throw;
      }
    }
  }

  /// Two stages stand for any more.
  double timeSteps(const Plan &plan, bool usesMpi) const {
    constexpr int leastSteps = 3;
    constexpr double leastSeconds = 0.2;
    Plan brief{plan.devices, plan.shares, std::min<int64_t>(plan.stages, 2)};
    TrainingConfig config = options_.training;
    config.usesMpi = usesMpi;
    config.compilation.dump = {};
    std::unique_ptr<Engine> engine = makeEngine(network_, brief, config, options_.isForwardOnly);
    StepInputs inputs = syntheticFeed(network_, engine->portion, config.seed)->next();
    double fastest = INFINITY;
    double total = 0;
    for (int step = 0; step < leastSteps || total < leastSeconds; ++step) {
      Clock::time_point start = Clock::now();
      engine->step(inputs, 0);
      double seconds = toMilliseconds(Clock::now() - start) / 1e3;
      seconds = usesMpi ? mostOfRanks(seconds) : seconds; // So that all ranks decide alike.
      fastest = std::min(fastest, seconds);
      total += seconds;
    }
    return fastest * static_cast<double>(plan.stages) / static_cast<double>(brief.stages);
  }

  const Network &network_;
  const RunOptions &options_;
  const std::function<void(const std::string &)> &log_;
};

/// 1, 2, 4 and so on of the devices, and all of them. Under MPI every device takes part.
std::vector<DeviceSet> deviceChoices(const RunOptions &options) {
  const DeviceSet &given = options.shared.devices;
  if (mpi::size() > 1)
    return {given};
  size_t most = options.choosesCpuDevices ? numThreads() : given.size();
  std::vector<DeviceSet> choices;
  for (size_t count = 1; count < 2 * most; count *= 2) {
    DeviceSet devices = options.choosesCpuDevices ? cpuDevices(std::min(count, most)) : given;
    devices.resize(std::min(count, most));
    for (DeviceConfig &device : devices)
      device.deviceMemory = given[0].deviceMemory;
    choices.push_back(devices);
  }
  return choices;
}

} // namespace

Plan searchPlan(int64_t globalBatchSize, const std::vector<DeviceSet> &choices, Trials &trials) {
  Search search(globalBatchSize, trials);
  Timed best;
  for (const DeviceSet &devices : choices) {
    Timed timed = search.bestOn(devices);
    if (timed.seconds < clearGain * best.seconds)
      best = timed;
    else if (clearGain * timed.seconds > best.seconds) // More devices would be slower still.
      break;
  }
  if (!std::isfinite(best.seconds))
    throw Error(search.obstacle());
  return best.plan;
}

Plan measurePlan(const Network &network, const RunOptions &options,
                 const std::function<void(const std::string &)> &log) {
  MeasuredTrials trials(network, options, log);
  return searchPlan(*options.globalBatchSize, deviceChoices(options), trials);
}

} // namespace ingot
