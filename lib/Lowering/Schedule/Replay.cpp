#include "Lowering/Schedule/Replay.h"

#include <algorithm>

namespace ingot {

Replay::Replay(const Schedule &schedule, int64_t smallBytes)
    : schedule_(schedule), values_(schedule.buffers.size()), dropsAfter_(schedule.steps.size()),
      replaced_(schedule.steps.size(), none) {
  for (size_t index = 0; index < schedule.steps.size(); ++index)
    for (size_t result : schedule.steps[index].results())
      values_[result].writers.push_back(index);
  std::vector<Lifetime> lifetimes = lifetimesOf(schedule);
  std::vector<std::vector<size_t>> users = usersOf(schedule);
  for (size_t buffer = 0; buffer < values_.size(); ++buffer) {
    if (!schedule.buffers[buffer].isTemporary() || users[buffer].empty())
      continue;
    Tracked &value = values_[buffer];
    value.bytes = schedule.buffers[buffer].footprint();
    value.repeatableBefore = endOfRepeats(value.writers);
    if (value.bytes > smallBytes)
      dropsAfter_[users[buffer].back()].push_back(buffer);
    if (lifetimes[buffer].heir)
      replaced_[users[buffer].back()] = buffer;
  }
}

size_t Replay::endOfRepeats(std::span<const size_t> writers) const {
  size_t end = schedule_.steps.size();
  for (size_t writer : writers) {
    if (schedule_.steps[writer].transfer)
      return 0;
    for (size_t operand : schedule_.steps[writer].operands())
      if (std::optional<size_t> next = schedule_.buffers[operand].successor)
        for (size_t overwriter : values_[*next].writers)
          end = std::min(end, overwriter + 1);
  }
  return end;
}

bool Replay::canDrop(const Gap &gap) const {
  const Tracked &value = values_[gap.buffer];
  return value.writers.back() <= gap.from && gap.to < value.repeatableBefore;
}

bool Replay::isDropped(const Gap &gap) const {
  return std::ranges::count(dropsAfter_[gap.from], gap.buffer) > 0;
}

void Replay::flip(const Gap &gap) {
  if (std::erase(dropsAfter_[gap.from], gap.buffer) == 0)
    dropsAfter_[gap.from].push_back(gap.buffer);
}

double Replay::secondsFor(size_t buffer) const {
  double seconds = 0;
  for (size_t writer : values_[buffer].writers)
    seconds += schedule_.steps[writer].seconds;
  return seconds;
}

Replay::Outcome Replay::run() {
  runs_.clear();
  arguments_.clear();
  instances_.clear();
  for (size_t buffer = 0; buffer < values_.size(); ++buffer) {
    values_[buffer].isMissing = false;
    values_[buffer].instance = addInstance(buffer);
  }
  for (size_t step = 0; step < schedule_.steps.size(); ++step) {
    for (size_t operand : schedule_.steps[step].operands())
      if (values_[operand].isMissing)
        restore(operand, step);
    addRun(step, step, none);
    for (size_t buffer : dropsAfter_[step])
      values_[buffer].isMissing = true;
  }
  return measure();
}

size_t Replay::addInstance(size_t buffer) {
  instances_.push_back({buffer});
  return instances_.size() - 1;
}

void Replay::addRun(size_t index, size_t position, size_t wanted) {
  const Schedule::Step &step = schedule_.steps[index];
  for (size_t at = 0; size_t buffer : step.arguments) {
    bool isSpare = at++ >= step.operandCount && wanted != none && buffer != wanted;
    arguments_.push_back(isSpare ? addInstance(buffer) : values_[buffer].instance);
    Instance &instance = instances_[arguments_.back()];
    instance.first = std::min(instance.first, runs_.size());
    instance.end = runs_.size() + (buffer == replaced_[index] ? 0 : 1);
  }
  runs_.push_back({index, position});
}

void Replay::restore(size_t missed, size_t position) {
  for (pending_ = {missed}; !pending_.empty();) {
    size_t buffer = pending_.back();
    Tracked &value = values_[buffer];
    // If it is too late to repeat its calls, it has stayed after all.
    if (value.isMissing && position < value.repeatableBefore) {
      size_t waiting = pending_.size();
      for (size_t writer : value.writers)
        for (size_t operand : schedule_.steps[writer].operands())
          if (values_[operand].isMissing)
            pending_.push_back(operand);
      if (pending_.size() > waiting)
        continue;
      value.instance = addInstance(buffer);
      for (size_t writer : value.writers)
        addRun(writer, position, buffer);
    }
    value.isMissing = false;
    pending_.pop_back();
  }
}

Replay::Outcome Replay::measure() const {
  std::vector<int64_t> changes(runs_.size() + 1);
  for (const auto &[buffer, first, end] : instances_) {
    if (first != none) {
      changes[first] += values_[buffer].bytes;
      changes[end] -= values_[buffer].bytes;
    }
  }
  Outcome outcome{std::vector<int64_t>(schedule_.steps.size())};
  int64_t live = 0;
  for (size_t index = 0; const auto &[step, position] : runs_) {
    live += changes[index++];
    outcome.live[position] = std::max(outcome.live[position], live);
    if (step != position)
      outcome.repeatedSeconds += schedule_.steps[step].seconds;
  }
  return outcome;
}

Schedule Replay::toSchedule() const {
  Schedule result{.buffers = schedule_.buffers};
  for (const Instance &instance : std::span(instances_).subspan(values_.size()))
    result.addBuffer(Schedule::Buffer::Kind::Temporary, instance.buffer);
  for (auto argument = arguments_.begin(); const Run &run : runs_) {
    Schedule::Step &step = result.steps.emplace_back(schedule_.steps[run.step]);
    step.isRepeat |= run.step != run.position;
    for (size_t &buffer : step.arguments)
      buffer = *argument++;
  }
  return result;
}

} // namespace ingot
