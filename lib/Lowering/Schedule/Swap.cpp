#include "Lowering/Schedule/Passes.h"

#include <algorithm>
#include <utility>

namespace ingot {
namespace {

using Kind = Schedule::Buffer::Kind;

void insertSwaps(Schedule &schedule, std::span<const Gap> gaps) {
  std::vector<Schedule::Step> steps = std::exchange(schedule.steps, {});
  std::vector<std::vector<size_t>> leaving(steps.size()), returning(steps.size());
  for (const Gap &gap : gaps) {
    leaving[gap.from].push_back(gap.buffer);
    returning[gap.to].push_back(gap.buffer);
  }
  // Where each value is now. One that has not changed since it was swapped out is still there.
  std::vector<std::optional<size_t>> onDevice(schedule.buffers.size()), beyond(onDevice.size());
  for (size_t index = 0; index < steps.size(); ++index) {
    for (size_t buffer : returning[index]) {
      onDevice[buffer] = schedule.addBuffer(Kind::Temporary, buffer);
      schedule.steps.push_back(
          schedule.transferBetween(Transfer::Kind::SwapIn, *beyond[buffer], *onDevice[buffer]));
    }
    for (size_t result : steps[index].results())
      beyond[result].reset();
    for (size_t &argument : steps[index].arguments)
      argument = onDevice[argument].value_or(argument);
    schedule.steps.push_back(std::move(steps[index]));
    for (size_t buffer : leaving[index]) {
      if (beyond[buffer])
        continue;
      beyond[buffer] = schedule.addBuffer(Kind::Swapped, buffer);
      schedule.steps.push_back(schedule.transferBetween(
          Transfer::Kind::SwapOut, onDevice[buffer].value_or(buffer), *beyond[buffer]));
    }
  }
}

} // namespace

void swapOut(Schedule &schedule, int64_t limit, const SwapLink &link) {
  std::vector<int64_t> live = liveBytes(schedule);
  auto bytesOf = [&](const Gap &gap) { return schedule.buffers[gap.buffer].footprint(); };
  auto liveDuring = [&](const Gap &gap) {
    return std::span(live).subspan(gap.from + 1, gap.to - gap.from - 1);
  };
  std::vector<Gap> open = gapsOf(schedule), chosen;
  std::erase_if(open, [&](const Gap &gap) { return liveDuring(gap).empty(); });

  for (size_t step = 0; step < live.size(); ++step) {
    auto worth = [&](const Gap &gap) {
      return gap.from < step && step < gap.to
                 ? static_cast<double>(bytesOf(gap) * (gap.to - step)) /
                       link.secondsFor(bytesOf(gap))
                 : 0;
    };
    while (live[step] > limit) {
      auto best = std::ranges::max_element(open, {}, worth);
      if (best == open.end() || worth(*best) == 0)
        break;
      for (int64_t &bytes : liveDuring(*best))
        bytes -= bytesOf(*best);
      chosen.push_back(*best);
      open.erase(best);
    }
  }

  // A later, larger choice may have made an earlier one needless.
  std::erase_if(chosen, [&](const Gap &gap) {
    if (std::ranges::max(liveDuring(gap)) + bytesOf(gap) > limit)
      return false;
    for (int64_t &bytes : liveDuring(gap))
      bytes += bytesOf(gap);
    return true;
  });
  insertSwaps(schedule, chosen);
}

void swapOutEverything(Schedule &schedule) { insertSwaps(schedule, gapsOf(schedule)); }

} // namespace ingot
