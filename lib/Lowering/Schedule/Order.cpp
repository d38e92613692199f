#include "Lowering/Schedule/Passes.h"

#include <glog/logging.h>

#include <algorithm>
#include <set>

namespace ingot {
namespace {

using Step = Schedule::Step;
using Steps = std::vector<size_t>;

/// Which steps must run before which.
class Precedence {
public:
  /// Adds the copies that variables need to `schedule`.
  explicit Precedence(Schedule &schedule)
      : schedule_(schedule), successors_(schedule.steps.size()), readers_(schedule.buffers.size()),
        writers_(schedule.buffers.size()) {
    std::optional<size_t> lastCollective;
    for (size_t index = 0; index < schedule.steps.size(); ++index) {
      const Step &step = schedule.steps[index];
      for (size_t operand : step.operands()) {
        readers_[operand].push_back(index);
        require(writers_[operand], index);
      }
      for (size_t result : step.results())
        writers_[result].push_back(index);
      if (step.transfer) {
        if (lastCollective)
          require({*lastCollective}, index);
        lastCollective = index;
      }
    }
    for (size_t buffer = 0; buffer < readers_.size(); ++buffer)
      if (schedule.buffers[buffer].successor)
        protectOldValue(buffer);
  }

  const Steps &successorsOf(size_t step) const { return successors_[step]; }

private:
  void require(const Steps &earlier, size_t later) {
    for (size_t step : earlier)
      if (step != later)
        successors_[step].push_back(later);
  }

  bool leadsTo(Steps open, const Steps &targets) const {
    std::vector<bool> isReached(successors_.size());
    while (!open.empty()) {
      size_t step = open.back();
      open.pop_back();
      for (size_t next : successors_[step]) {
        if (!isReached[next])
          open.push_back(next);
        isReached[next] = true;
      }
    }
    return std::ranges::any_of(targets, [&](size_t step) { return isReached[step]; });
  }

  void protectOldValue(size_t old) {
    size_t next = *schedule_.buffers[old].successor;
    auto spoilsItsOperand = [&](size_t writer) {
      const Step &step = schedule_.steps[writer];
      return std::ranges::count(step.operands(), old) > 0 &&
             std::ranges::none_of(step.replacements, [&](Schedule::Replacement pair) {
               return step.arguments[pair.operand] == old && step.arguments[pair.result] == next;
             });
    };
    const Steps &writers = writers_[next];
    if (std::ranges::none_of(writers, spoilsItsOperand) && !leadsTo(writers, readers_[old])) {
      for (size_t writer : writers)
        require(readers_[old], writer);
      return;
    }

    size_t copy = schedule_.steps.size();
    schedule_.updateByCopy(old);
    successors_.emplace_back();
    require(writers, copy);
    require(readers_[old], copy);
  }

  Schedule &schedule_;
  std::vector<Steps> successors_;
  /// By buffer.
  std::vector<Steps> readers_, writers_;
};

int64_t temporaryBytesOf(const Schedule &schedule, std::span<const size_t> buffers, auto counts) {
  int64_t bytes = 0;
  for (size_t buffer : buffers)
    if (schedule.buffers[buffer].isTemporary() && counts(buffer))
      bytes += schedule.buffers[buffer].footprint();
  return bytes;
}

/// Takes, among the steps that can run, one that costs no memory or starts work in the background,
/// or else the first. One that would wait for a bucket comes only when there is no other. The
/// chunks of an exchange, and their users, are in the best order already.
Steps listEagerly(const Schedule &schedule, const Precedence &precedence) {
  const std::vector<Step> &steps = schedule.steps;
  std::vector<size_t> missing(steps.size());
  for (size_t step = 0; step < steps.size(); ++step)
    for (size_t next : precedence.successorsOf(step))
      ++missing[next];
  std::vector<size_t> usesLeft(schedule.buffers.size());
  for (const Step &step : steps)
    for (size_t operand : step.operands())
      ++usesLeft[operand];
  std::vector<bool> isWritten(schedule.buffers.size());
  // The position, from 1, of the last transfer in the background whose results the step takes.
  std::vector<size_t> awaited(steps.size());
  std::vector<size_t> deliveredBy(schedule.buffers.size());
  std::vector<bool> isChunk(schedule.buffers.size());

  std::set<std::pair<size_t, size_t>> ready;
  auto admit = [&](size_t step) {
    for (size_t operand : steps[step].operands())
      awaited[step] = std::max(awaited[step], deliveredBy[operand]);
    ready.emplace(awaited[step], step);
  };
  auto isUrgent = [&](std::pair<size_t, size_t> entry) {
    const Step &step = steps[entry.second];
    auto isFreed = [&](size_t buffer) { return usesLeft[buffer] == 1; };
    auto isNew = [&](size_t buffer) { return !isWritten[buffer]; };
    if (step.movesChunk() || std::ranges::any_of(step.operands(), [&](size_t buffer) -> bool {
          return isChunk[buffer];
        }))
      return false;
    return step.inBackground() || temporaryBytesOf(schedule, step.operands(), isFreed) >=
                                      temporaryBytesOf(schedule, step.results(), isNew);
  };
  for (size_t step = 0; step < steps.size(); ++step)
    if (missing[step] == 0)
      admit(step);

  Steps listed;
  while (!ready.empty()) {
    auto waiting = ready.lower_bound({1, 0});
    auto urgent = std::find_if(ready.begin(), waiting, isUrgent);
    size_t step = ready.extract(urgent == waiting ? ready.begin() : urgent).value().second;
    listed.push_back(step);
    for (size_t operand : steps[step].operands())
      --usesLeft[operand];
    for (size_t result : steps[step].results()) {
      isWritten[result] = true;
      isChunk[result] = steps[step].movesChunk();
      deliveredBy[result] = steps[step].inBackground() && !isChunk[result] ? listed.size() : 0;
    }
    for (size_t next : precedence.successorsOf(step))
      if (--missing[next] == 0)
        admit(next);
  }
  CHECK_EQ(listed.size(), steps.size()) << "the steps wait for each other";
  return listed;
}

/// Moves each call to just before the first step that must follow it, if its results are larger
/// than the operands that then live longer.
void postpone(Steps &listed, const Schedule &schedule, const Precedence &precedence) {
  std::vector<Steps> users = usersOf(schedule);
  std::vector<size_t> positions(listed.size());
  auto renumber = [&](size_t first, size_t end) {
    for (size_t position = first; position < end; ++position)
      positions[listed[position]] = position;
  };
  renumber(0, listed.size());
  for (size_t position = listed.size(); position-- > 0;) {
    const Step &step = schedule.steps[listed[position]];
    size_t due = listed.size();
    for (size_t next : precedence.successorsOf(listed[position]))
      due = std::min(due, positions[next]);
    auto isUsedFrom = [&](size_t buffer, size_t first, size_t end) {
      return std::ranges::any_of(users[buffer], [&](size_t user) {
        return positions[user] != position && positions[user] >= first && positions[user] < end;
      });
    };
    auto diesEarlier = [&](size_t buffer) { return !isUsedFrom(buffer, due, listed.size()); };
    auto isOwn = [&](size_t buffer) { return !isUsedFrom(buffer, 0, due); };
    if (step.transfer || temporaryBytesOf(schedule, step.results(), isOwn) <=
                             temporaryBytesOf(schedule, step.operands(), diesEarlier))
      continue;
    std::rotate(listed.begin() + position, listed.begin() + position + 1, listed.begin() + due);
    renumber(position, due);
  }
}

} // namespace

void order(Schedule &schedule) {
  Precedence precedence(schedule);
  Steps listed = listEagerly(schedule, precedence);
  postpone(listed, schedule, precedence);
  std::vector<Step> steps;
  steps.reserve(listed.size());
  for (size_t step : listed)
    steps.push_back(std::move(schedule.steps[step]));
  schedule.steps = std::move(steps);
}

} // namespace ingot
