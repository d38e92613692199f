#pragma once

#include "Lowering/Schedule/Schedule.h"

namespace ingot {

/// Runs through a schedule whose values are dropped during some gaps, and repeats calls as their
/// results are missed. A value that has come back stays until its next such gap.
class Replay {
public:
  struct Outcome {
    /// For each step of the schedule, the most that is live during it and the repeats before it.
    std::vector<int64_t> live;
    double repeatedSeconds = 0;
  };

  /// A value of up to `smallBytes` stays beyond its last use if a repeat needs it. A larger one is
  /// made again.
  Replay(const Schedule &schedule, int64_t smallBytes);

  /// Not if a collective has made the value, or a variable that it was made from changes meanwhile.
  bool canDrop(const Gap &gap) const;
  bool isDropped(const Gap &gap) const;
  /// Drops a gap that is kept, or keeps one that is dropped.
  void flip(const Gap &gap);

  /// The time of the calls that write a buffer, if their operands are there.
  double secondsFor(size_t buffer) const;

  Outcome run();
  /// What the last `run` did.
  Schedule toSchedule() const;

private:
  static constexpr size_t none = SIZE_MAX;

  struct Tracked {
    std::vector<size_t> writers;
    int64_t bytes = 0;
    /// The writers can run again ahead of the steps before this one.
    size_t repeatableBefore = 0;
    size_t instance = 0;
    bool isMissing = false;
  };
  /// A buffer of the new schedule, which lives from one run to before another.
  struct Instance {
    size_t buffer, first = none, end = 0;
  };
  /// A step of the old schedule, at its own position or ahead of a later step.
  struct Run {
    size_t step, position;
  };

  size_t endOfRepeats(std::span<const size_t> writers) const;
  size_t addInstance(size_t buffer);
  /// A repeat is for one `wanted` result. Its others are thrown away.
  void addRun(size_t index, size_t position, size_t wanted);
  void restore(size_t missed, size_t position);
  Outcome measure() const;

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

} // namespace ingot
