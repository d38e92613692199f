// What dropping one value saves and costs depends on which others are dropped, since their calls
// may have to run first. So each choice is judged by replaying the whole schedule.
#include "Lowering/Schedule/Passes.h"

#include <algorithm>
#include <queue>

namespace ingot {
namespace {

using Step = Schedule::Step;

/// Runs through a schedule in which some gaps are dropped, and repeats calls as their results are
/// missed. A value that has come back stays until its next gap.
class Replay {
public:
  struct Outcome {
    /// For each step of the schedule, the most that is live during it and the repeats before it.
    std::vector<int64_t> live;
    double repeatedSeconds = 0;
  };

  /// A value of up to `smallBytes` stays beyond its last use if a repeat needs it.
  Replay(const Schedule &schedule, int64_t smallBytes)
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

  bool canDrop(const Gap &gap) const {
    const Tracked &value = values_[gap.buffer];
    return value.writers.back() <= gap.from && gap.to < value.repeatableBefore;
  }

  /// The time of the calls that write a buffer, if their operands are there.
  double secondsFor(size_t buffer) const {
    double seconds = 0;
    for (size_t writer : values_[buffer].writers)
      seconds += schedule_.steps[writer].seconds;
    return seconds;
  }

  void drop(const Gap &gap) { dropsAfter_[gap.from].push_back(gap.buffer); }
  void keep(const Gap &gap) { std::erase(dropsAfter_[gap.from], gap.buffer); }

  Outcome run() {
    runs_.clear();
    arguments_.clear();
    instances_.clear();
    for (size_t buffer = 0; buffer < values_.size(); ++buffer) {
      values_[buffer].isDropped = false;
      values_[buffer].instance = addInstance(buffer);
    }
    for (size_t step = 0; step < schedule_.steps.size(); ++step) {
      for (size_t operand : schedule_.steps[step].operands())
        if (values_[operand].isDropped)
          restore(operand, step);
      addRun(step, step, none);
      for (size_t buffer : dropsAfter_[step])
        values_[buffer].isDropped = true;
    }
    return measure();
  }

  /// What the last `run` did.
  Schedule toSchedule() const {
    Schedule result{.buffers = schedule_.buffers};
    for (const Instance &instance : std::span(instances_).subspan(values_.size()))
      result.addBuffer(Schedule::Buffer::Kind::Temporary, instance.buffer);
    for (auto argument = arguments_.begin(); const Run &run : runs_) {
      Step &step = result.steps.emplace_back(schedule_.steps[run.step]);
      step.isRepeat |= run.step != run.position;
      for (size_t &buffer : step.arguments)
        buffer = *argument++;
    }
    return result;
  }

private:
  static constexpr size_t none = SIZE_MAX;

  struct Tracked {
    std::vector<size_t> writers;
    int64_t bytes = 0;
    /// The writers can run again ahead of the steps before this one.
    size_t repeatableBefore = 0;
    size_t instance = 0;
    bool isDropped = false;
  };
  /// A buffer of the new schedule, which lives from one run to before another.
  struct Instance {
    size_t buffer, first = none, end = 0;
  };
  /// A step of the old schedule, at its own position or ahead of a later step.
  struct Run {
    size_t step, position;
  };

  size_t endOfRepeats(std::span<const size_t> writers) const {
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

  size_t addInstance(size_t buffer) {
    instances_.push_back({buffer});
    return instances_.size() - 1;
  }

  /// A repeat is for one `wanted` result. Its others are thrown away.
  void addRun(size_t index, size_t position, size_t wanted) {
    const Step &step = schedule_.steps[index];
    for (size_t at = 0; size_t buffer : step.arguments) {
      bool isSpare = at++ >= step.operandCount && wanted != none && buffer != wanted;
      arguments_.push_back(isSpare ? addInstance(buffer) : values_[buffer].instance);
      Instance &instance = instances_[arguments_.back()];
      instance.first = std::min(instance.first, runs_.size());
      instance.end = runs_.size() + (buffer == replaced_[index] ? 0 : 1);
    }
    runs_.push_back({index, position});
  }

  void restore(size_t missed, size_t position) {
    for (pending_ = {missed}; !pending_.empty();) {
      size_t buffer = pending_.back();
      Tracked &value = values_[buffer];
      // If it is too late to repeat its calls, it has stayed after all.
      if (value.isDropped && position < value.repeatableBefore) {
        size_t waiting = pending_.size();
        for (size_t writer : value.writers)
          for (size_t operand : schedule_.steps[writer].operands())
            if (values_[operand].isDropped)
              pending_.push_back(operand);
        if (pending_.size() > waiting)
          continue;
        value.instance = addInstance(buffer);
        for (size_t writer : value.writers)
          addRun(writer, position, buffer);
      }
      value.isDropped = false;
      pending_.pop_back();
    }
  }

  Outcome measure() const {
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

  const Schedule &schedule_;
  /// By buffer.
  std::vector<Tracked> values_;
  /// By step: the buffers that go after it, and the operand that its result replaces.
  std::vector<std::vector<size_t>> dropsAfter_;
  std::vector<size_t> replaced_;

  std::vector<Run> runs_;
  /// The instances that the runs take, in a row.
  std::vector<size_t> arguments_;
  /// The first are the old buffers.
  std::vector<Instance> instances_;
  std::vector<size_t> pending_;
};

/// Chooses the gaps to drop, by how much of the excess over the limit they remove in a second.
class Search {
public:
  Search(const Schedule &schedule, int64_t limit, const SwapLink &link)
      : schedule_(schedule), limit_(limit), link_(link), replay_(schedule, smallBytes()),
        current_(replay_.run()) {}

  /// Nothing if no gap helps.
  std::optional<Schedule> run() {
    dropGreedily();
    keepNeedless();
    if (dropped_.empty())
      return std::nullopt;
    replay_.run();
    return replay_.toSchedule();
  }

private:
  struct Candidate {
    double worth;
    Gap gap;
    bool operator<(const Candidate &other) const { return worth < other.worth; }
  };

  int64_t smallBytes() const { return limit_ / 1024; }
  int64_t bytesOf(const Gap &gap) const { return schedule_.buffers[gap.buffer].footprint(); }

  /// The sum of what is above the limit, up to `most` in a step.
  double excessOf(std::span<const int64_t> live, int64_t most = INT64_MAX) const {
    int64_t excess = 0;
    for (int64_t bytes : live)
      excess += std::clamp<int64_t>(bytes - limit_, 0, most);
    return static_cast<double>(excess);
  }

  static double worthOf(double saved, double seconds) { return saved / std::max(seconds, 1e-9); }

  /// Its worth if its operands are there anyway.
  double hopeFor(const Gap &gap) const {
    auto during = std::span(current_.live).subspan(gap.from + 1, gap.to - gap.from - 1);
    return worthOf(excessOf(during, bytesOf(gap)), replay_.secondsFor(gap.buffer));
  }

  // A gap's worth mostly falls as others are dropped, so only the one that seems best is judged
  // anew, and taken if it is still about the best.
  void dropGreedily() {
    constexpr double nearly = 0.9;
    std::priority_queue<Candidate> candidates;
    for (const Gap &gap : gapsOf(schedule_))
      if (bytesOf(gap) > smallBytes() && replay_.canDrop(gap))
        candidates.push({hopeFor(gap), gap});

    while (!candidates.empty()) {
      Gap gap = candidates.top().gap;
      candidates.pop();
      double toBeat = candidates.empty() ? 0 : nearly * candidates.top().worth;
      double worth = hopeFor(gap);
      if (worth > toBeat) {
        replay_.drop(gap);
        Replay::Outcome outcome = replay_.run();
        double seconds = outcome.repeatedSeconds - current_.repeatedSeconds;
        bool beatsSwapping = seconds <= 2 * link_.reluctance * link_.secondsFor(bytesOf(gap));
        worth =
            beatsSwapping ? worthOf(excessOf(current_.live) - excessOf(outcome.live), seconds) : 0;
        if (worth > toBeat) {
          dropped_.push_back(gap);
          current_ = std::move(outcome);
          continue;
        }
        replay_.keep(gap);
      }
      if (worth > 0)
        candidates.push({worth, gap});
    }
  }

  /// Takes back, from the dearest, the choices that later ones have made needless.
  void keepNeedless() {
    std::ranges::sort(dropped_, std::greater(),
                      [&](const Gap &gap) { return replay_.secondsFor(gap.buffer); });
    std::erase_if(dropped_, [&](const Gap &gap) {
      replay_.keep(gap);
      Replay::Outcome outcome = replay_.run();
      bool isNeedless = excessOf(outcome.live) <= excessOf(current_.live) &&
                        outcome.repeatedSeconds <= current_.repeatedSeconds;
      if (isNeedless)
        current_ = std::move(outcome);
      else
        replay_.drop(gap);
      return isNeedless;
    });
  }

  const Schedule &schedule_;
  int64_t limit_;
  const SwapLink &link_;
  Replay replay_;
  Replay::Outcome current_;
  std::vector<Gap> dropped_;
};

} // namespace

void recompute(Schedule &schedule, int64_t limit, const SwapLink &link) {
  // Each round may drop again what the one before has brought back.
  constexpr int mostRounds = 4;
  for (int round = 0; round < mostRounds && peakLiveBytes(schedule) > limit; ++round) {
    std::optional<Schedule> better = Search(schedule, limit, link).run();
    if (!better)
      return;
    schedule = std::move(*better);
  }
}

} // namespace ingot
