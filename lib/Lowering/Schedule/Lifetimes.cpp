#include "Lowering/Schedule/Schedule.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace ingot {
namespace {

using Step = Schedule::Step;

bool areTemporaries(const Schedule &schedule, size_t first, size_t second) {
  return schedule.buffers[first].isTemporary() && schedule.buffers[second].isTemporary();
}

bool landsWhereItLeft(const Step &leaving, const Step &landing) {
  if (!leaving.movesChunk() || !landing.movesChunk())
    return false;
  const Transfer &out = *leaving.transfer, &in = *landing.transfer;
  return out.rows == in.rows && out.sentStride == in.receivedStride && in.receivedStride > 0 &&
         out.sent == in.received;
}

/// Where a value leaves chunk by chunk, and each chunk of another then lands in the very rows that
/// one has left, the two share their memory. Transfers in the background keep their order.
void shareVacatedRows(const Schedule &schedule, std::vector<Lifetime> &lifetimes) {
  const std::vector<Step> &steps = schedule.steps;
  if (std::ranges::none_of(steps, &Step::movesChunk))
    return;
  std::map<size_t, std::vector<size_t>> readers, writers;
  for (size_t index = 0; index < steps.size(); ++index) {
    for (size_t operand : steps[index].operands())
      readers[operand].push_back(index);
    for (size_t result : steps[index].results())
      writers[result].push_back(index);
  }
  for (auto *users : {&readers, &writers})
    std::erase_if(*users, [&](const auto &entry) { return !steps[entry.second[0]].movesChunk(); });
  for (const auto &[result, landings] : writers) {
    for (const auto &[operand, departures] : readers) {
      Lifetime &lifetime = lifetimes[operand];
      if (lifetime.end > landings[0] && !lifetime.heir &&
          areTemporaries(schedule, operand, result) &&
          schedule.buffers[operand].footprint() == schedule.buffers[result].footprint() &&
          landInVacatedRows(schedule, departures, landings)) {
        lifetime.end = landings[0];
        lifetime.heir = result;
        break;
      }
    }
  }
}

} // namespace

bool landInVacatedRows(const Schedule &schedule, std::span<const size_t> departures,
                       std::span<const size_t> landings) {
  return std::ranges::equal(departures, landings, [&](size_t leaving, size_t landing) {
    return leaving < landing && landsWhereItLeft(schedule.steps[leaving], schedule.steps[landing]);
  });
}

std::vector<Lifetime> lifetimesOf(const Schedule &schedule) {
  std::vector<Lifetime> lifetimes(schedule.buffers.size());
  std::vector<size_t> lastUser(schedule.buffers.size()), endBefore(schedule.buffers.size());
  for (size_t index = 0; index < schedule.steps.size(); ++index) {
    for (size_t buffer : schedule.steps[index].arguments) {
      Lifetime &lifetime = lifetimes[buffer];
      if (lifetime.end == 0)
        lifetime.first = index;
      lastUser[buffer] = index;
      endBefore[buffer] = lifetime.end;
      lifetime.end = std::max(lifetime.end, index + schedule.steps[index].stepsAlongside() + 1);
    }
  }
  for (size_t index = 0; index < schedule.steps.size(); ++index) {
    const Step &step = schedule.steps[index];
    std::optional<size_t> placed;
    for (auto [operandAt, resultAt] : step.replacements) {
      size_t operand = step.arguments[operandAt], result = step.arguments[resultAt];
      if (result == placed || lastUser[operand] != index || endBefore[operand] > index ||
          !areTemporaries(schedule, operand, result))
        continue;
      lifetimes[operand].end = index;
      lifetimes[operand].heir = placed = result;
    }
  }
  shareVacatedRows(schedule, lifetimes);
  return lifetimes;
}

std::vector<int64_t> liveBytes(const Schedule &schedule) {
  std::vector<int64_t> live(schedule.steps.size() + 1);
  for (size_t index = 0; const Lifetime &lifetime : lifetimesOf(schedule)) {
    if (const Schedule::Buffer &buffer = schedule.buffers[index++]; buffer.isTemporary()) {
      live[lifetime.first] += buffer.footprint();
      live[lifetime.end] -= buffer.footprint();
    }
  }
  live.pop_back();
  std::partial_sum(live.begin(), live.end(), live.begin());
  return live;
}

int64_t peakLiveBytes(const Schedule &schedule) {
  return schedule.steps.empty() ? 0 : std::ranges::max(liveBytes(schedule));
}

} // namespace ingot
