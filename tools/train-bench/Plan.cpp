#include "TrainBench/Plan.h"

#include "Common/Ranks.h"
#include "Support/Errors.h"

#include <fmt/format.h>

#include <algorithm>

namespace ingot {

std::string Plan::flags() const {
  bool areEqual = std::ranges::count(shares, shares[0]) == std::ssize(shares);
  auto counted = std::ranges::count(devices, devices[0].backendName, &DeviceConfig::backendName);
  return fmt::format("--backend={} --device_num={} {} --stage_num={}",
                     ModelOptions{.devices = devices}.backends(), counted,
                     areEqual ? fmt::format("--batch_size={}", shares[0])
                              : fmt::format("--shares={}", fmt::join(shares, ",")),
                     stages);
}

Plan planFromFlags(const RunOptions &options) {
  constexpr int64_t defaultBatchSize = 32;
  Plan plan{options.shared.devices, options.shares, options.stages.value_or(1)};
  auto devices = static_cast<int64_t>(sumOverRanks(static_cast<double>(plan.devices.size())));
  if (plan.shares.empty())
    plan.shares.assign(devices, options.batchSize.value_or(defaultBatchSize));
  if (std::ssize(plan.shares) != devices)
    fail(ErrorCode::InvalidArgument, "--shares has {} numbers for {} devices", plan.shares.size(),
         devices);
  if (!options.globalBatchSize)
    return plan;

  int64_t global = *options.globalBatchSize;
  auto divide = [&](int64_t divisor, const std::string &parts) {
    if (global % divisor != 0)
      fail(ErrorCode::InvalidArgument, "--global_batch_size={} does not divide into {}", global,
           parts);
    return global / divisor;
  };
  if (!options.batchSize && options.shares.empty())
    plan.shares.assign(devices, divide(devices * plan.stages, fmt::format("{} devices x {} stages",
                                                                          devices, plan.stages)));
  else if (!options.stages)
    plan.stages = divide(plan.stageSize(), fmt::format("stages of {} images", plan.stageSize()));
  else if (plan.globalBatchSize() != global)
    fail(ErrorCode::InvalidArgument, "--global_batch_size={} contradicts {}, which make {}", global,
         plan.flags(), plan.globalBatchSize());
  return plan;
}

} // namespace ingot
