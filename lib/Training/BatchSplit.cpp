#include "Training/BatchSplit.h"

#include "Runtime/MpiJob.h"
#include "Support/Errors.h"
#include "Tensor/Kinds.h"

#include <algorithm>
#include <numeric>

namespace ingot {
namespace {

int64_t batchSizeOf(const Function &model) {
  const NamedValue *first = nullptr;
  for (const NamedValue &input : model.inputs()) {
    if (input.value.rank() == 0)
      continue;
    if (!first)
      first = &input;
    if (input.value.shape()[0] != first->value.shape()[0])
      fail(ErrorCode::InvalidArgument,
           "the first axis of every input must be the batch, but {} is {} and {} is {}",
           quote(first->name), first->value.type(), quote(input.name), input.value.type());
  }
  return first ? first->value.shape()[0] : 1;
}

struct JobDevices {
  int64_t count = 0;
  /// The number of this process's first.
  int64_t first = 0;
};

JobDevices countDevices(const TrainingConfig &config) {
  if (config.devices.empty())
    fail(ErrorCode::InvalidArgument, "training needs at least one device");
  if (!config.usesMpi)
    return {std::ssize(config.devices), 0};
  JobDevices devices;
  for (int rank = 0;
       const std::string &count : mpi::allGather(std::to_string(config.devices.size()))) {
    if (rank++ == mpi::rank())
      devices.first = devices.count;
    devices.count += std::stoll(count);
  }
  return devices;
}

std::vector<int64_t> sharesOf(int64_t batch, int64_t devices, const std::vector<int64_t> &wanted) {
  if (batch < devices)
    fail(ErrorCode::InvalidArgument, "a batch of {} is too small for {} devices", batch, devices);
  if (wanted.empty())
    return divideRows(batch, std::vector<double>(devices, 1));
  if (std::ssize(wanted) != devices)
    fail(ErrorCode::InvalidArgument, "there are {} shares for {} devices", wanted.size(), devices);
  if (auto [least, most] = std::ranges::minmax(wanted);
      least < 1 || most > batch || std::reduce(wanted.begin(), wanted.end()) != batch)
    fail(ErrorCode::InvalidArgument,
         "the shares {} must be at least 1, and add up to the batch of {}", toString(wanted),
         batch);
  return wanted;
}

} // namespace

std::vector<int64_t> divideRows(int64_t count, const std::vector<double> &proportions) {
  std::vector<int64_t> parts(proportions.size(), 1);
  // Each further row goes where it is finished soonest.
  auto finish = [&](size_t part) {
    return static_cast<double>(parts[part] + 1) / proportions[part];
  };
  for (int64_t left = count - std::ssize(parts); left > 0; --left) {
    size_t best = 0;
    for (size_t part = 1; part < parts.size(); ++part)
      if (finish(part) < finish(best))
        best = part;
    ++parts[best];
  }
  return parts;
}

BatchSplit splitBatch(const Function &model, const TrainingConfig &config) {
  JobDevices devices = countDevices(config);
  std::vector<int64_t> shares = sharesOf(batchSizeOf(model), devices.count, config.shares);
  auto own = shares.begin() + devices.first;

  BatchSplit split;
  split.rows = {std::reduce(shares.begin(), own),
                std::reduce(own, own + std::ssize(config.devices))};
  split.job.mesh = {{{"batch", shares}}};
  split.job.devices = config.devices;
  split.job.usesMpi = config.usesMpi;
  split.job.memory = {config.fitsMemory, config.pagingFactor};
  split.job.compilation = config.compilation;
  for (const auto &[name, value] : model.inputs()) {
    Shape shape = value.shape();
    if (!shape.empty()) {
      shape[0] = split.rows.count;
      split.job.layouts[name] = {{Spread::Kind::Split, 0}};
    }
    split.inputs.push_back({name, value.type().withShape(shape)});
  }
  return split;
}

} // namespace ingot
