#include "GPU/Fft/Schedule.h"

#include "GPU/Grids.h"
#include "Support/Arithmetic.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace ingot::gpu {
namespace {

using Work = Sweep::Work;

constexpr int warpThreads = 32;
constexpr int banks = FftSchedule::banks;
/// So many neighbours fill the 32 bytes that memory moves at least.
constexpr int64_t shortestRun = 4;

bool areLinesCloser(const fft::Side &side, const Shape &extents) {
  int64_t lineStep = side.strides.back() + side.cuts[1] * side.growth.back();
  return extents.back() > 1 && (side.cuts.back() == 1 || std::abs(lineStep) < std::abs(side.step));
}

std::vector<Sweep> passesOf(const fft::Plan &plan) {
  std::vector<Sweep> sweeps;
  if (plan.convolves())
    for (size_t pass = plan.passes.size() - 1; pass > 0; --pass)
      sweeps.push_back({Work::MirroredPass, pass});
  for (size_t pass = 0; pass < plan.passes.size(); ++pass)
    sweeps.push_back({plan.convolves() && pass == 0 ? Work::Filter : Work::Pass, pass});
  return sweeps;
}

/// The digits fall in their `weights`.
void orderAxes(Sweep &sweep, const Index &weights, bool areLinesLast) {
  size_t line = weights.size() - 1;
  for (size_t digit = 0; digit < line; ++digit)
    if (sweep.work == Work::Copy || digit != sweep.pass)
      sweep.axes.push_back(digit);
  std::ranges::sort(sweep.axes, std::greater(), [&](size_t digit) { return weights[digit]; });
  sweep.axes.insert(areLinesLast ? sweep.axes.end() : sweep.axes.begin(), line);
}

/// The cycles that shared memory takes for one access of each sweep's first warps.
int64_t cyclesOf(const FftSchedule &schedule) {
  constexpr int64_t sampledTasks = int64_t{4} * warpThreads;
  int64_t cycles = 0;
  for (const Sweep &sweep : schedule.sweeps) {
    Shape tasks = schedule.tasksOf(sweep);
    Index places;
    for (size_t axis : sweep.axes)
      places.push_back(schedule.places[axis]);
    int64_t end = std::min(product(tasks), sampledTasks);
    for (int64_t first = 0; first < end; first += banks) {
      std::array<int, banks> hits{};
      for (int64_t task = first; task < std::min(first + banks, end); ++task)
        ++hits[schedule.bankOf(dot(ingot::unflatten(task, tasks), places))];
      cycles += std::ranges::max(hits);
    }
  }
  return cycles;
}

/// Nests the axes, and pads one at a time for as long as that spares conflicts between banks.
void layOut(FftSchedule &schedule, bool areLinesInnermost) {
  std::vector<size_t> nesting(schedule.extents.size());
  std::iota(nesting.begin(), nesting.end(), 0);
  if (areLinesInnermost)
    std::ranges::rotate(nesting, nesting.end() - 1);
  auto costWith = [&](const Index &gaps) {
    for (int64_t place = 1; size_t axis : nesting) {
      schedule.places[axis] = place + gaps[axis];
      place = schedule.places[axis] * schedule.extents[axis];
    }
    int64_t numbers = schedule.sharedNumbers();
    return std::tuple(numbers > fftLimits.mostPoints, cyclesOf(schedule), numbers);
  };

  Index best(nesting.size());
  auto least = costWith(best);
  for (Index before; before != best;) {
    before = best;
    for (size_t axis : std::span(nesting).subspan(1))
      for (Index gaps = best; gaps[axis] < banks; ++gaps[axis])
        if (auto cost = costWith(gaps); cost < least) {
          least = cost;
          best = gaps;
        }
  }
  costWith(best);
}

/// A swizzle spares the conflicts that padding leaves, as where there is no room for it.
void layOutWithSwizzle(FftSchedule &schedule, bool areLinesInnermost) {
  auto cyclesWith = [&](int swizzle) {
    schedule.swizzle = swizzle;
    layOut(schedule, areLinesInnermost);
    return cyclesOf(schedule);
  };
  cyclesWith(std::ranges::min({0, 4, 5, 6, 7, 8}, {}, cyclesWith));
}

} // namespace

FftSchedule::FftSchedule(const fft::Plan &plan, const fft::Lines &lines) : sweeps(passesOf(plan)) {
  bool readsAcross = areLinesCloser(lines.from, lines.extents);
  bool writesAcross = areLinesCloser(lines.to, lines.extents);
  for (const fft::Plan::Pass &pass : plan.passes) {
    extents.push_back(pass.radix);
    slots.push_back(pass.stride);
    positions.push_back(plan.convolves() ? pass.stride : plan.points / pass.stride / pass.radix);
  }
  int64_t largestRadix = extents.empty() ? 1 : std::ranges::max(extents);
  // Accesses across lines are as long as the block has lines.
  int64_t numbers = fftLimits.mostPoints / (readsAcross || writesAcross ? 1 : 2);
  extents.push_back(std::min(std::bit_floor<uint64_t>(std::max<int64_t>(numbers / plan.points, 1)),
                             std::bit_ceil<uint64_t>(product(lines.extents))));
  for (Index *weights : {&slots, &positions, &places})
    weights->resize(extents.size());
  threads = std::min<int64_t>(roundUp(product(extents) / largestRadix, warpThreads), mostThreads);

  auto isScattered = [&](const Sweep &sweep) {
    return plan.points > shortestRun && plan.points / extents[sweep.pass] < shortestRun;
  };
  if (sweeps.empty() || (!readsAcross && isScattered(sweeps.front())))
    sweeps.insert(sweeps.begin(), {Work::Copy});
  if (!writesAcross && isScattered(sweeps.back()))
    sweeps.push_back({Work::Copy});
  // In between, threads that differ in their lines share their twiddles.
  for (Sweep &sweep : sweeps)
    if (&sweep == &sweeps.front())
      orderAxes(sweep, positions, readsAcross);
    else
      orderAxes(sweep, slots, &sweep != &sweeps.back() || writesAcross);
  layOutWithSwizzle(*this, readsAcross);
}

int64_t FftSchedule::sharedNumbers() const {
  int64_t last = 0;
  for (size_t axis = 0; axis < extents.size(); ++axis)
    last += (extents[axis] - 1) * places[axis];
  return roundUp(last + 1, banks);
}

int64_t FftSchedule::bankOf(int64_t place) const {
  return (swizzle == 0 ? place : place ^ (place >> swizzle)) % banks;
}

Shape FftSchedule::tasksOf(const Sweep &sweep) const {
  Shape tasks;
  for (size_t axis : sweep.axes)
    tasks.push_back(extents[axis]);
  return tasks;
}

} // namespace ingot::gpu
