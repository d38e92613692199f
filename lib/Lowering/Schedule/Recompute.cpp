// What dropping one value saves and costs depends on which others are dropped, since their calls
// may have to run first. So each choice is judged by replaying the whole schedule.
#include "Lowering/Schedule/Passes.h"
#include "Lowering/Schedule/Replay.h"
#include "Support/FunctionRef.h"

#include <algorithm>
#include <queue>

namespace ingot {
namespace {

size_t peakOf(std::span<const int64_t> live) {
  return std::ranges::max_element(live) - live.begin();
}

/// Lets a small variable that changes before the peak, such as a running mean, keep its old value
/// to the end. The calls that make temporaries from it can then be repeated.
void putOffUpdates(Schedule &schedule, int64_t smallBytes) {
  size_t peak = peakOf(liveBytes(schedule));
  std::vector<std::vector<size_t>> users = usersOf(schedule);
  auto makesLargeValue = [&](size_t step) {
    return std::ranges::any_of(schedule.steps[step].results(), [&](size_t result) {
      return schedule.buffers[result].footprint() > smallBytes;
    });
  };
  for (size_t old = 0; old < users.size(); ++old) {
    std::optional<size_t> next = schedule.buffers[old].successor;
    if (next && schedule.buffers[old].footprint() <= smallBytes && !users[*next].empty() &&
        users[*next].front() < peak && std::ranges::any_of(users[old], makesLargeValue))
      schedule.updateByCopy(old);
  }
}

/// Chooses the gaps to drop. It lowers the excess: the sum, over the steps, of the bytes that are
/// live above the limit.
class Search {
public:
  Search(const Schedule &schedule, int64_t limit, const SwapLink &link)
      : schedule_(schedule), limit_(limit), link_(link), replay_(schedule, smallBytes()),
        gaps_(gapsOf(schedule)), current_(replay_.run()) {
    std::erase_if(gaps_, [&](const Gap &gap) {
      return gap.to == gap.from + 1 || bytesOf(gap) <= smallBytes() || !replay_.canDrop(gap);
    });
  }

  /// Drops all that waits at the peak, and then keeps the values that cut the repeats into pieces
  /// that fit. Dropping the cheapest first would not leave those.
  void startFromCheckpoints() {
    size_t peak = peakOf(current_.live);
    for (const Gap &gap : gaps_)
      if (gap.from < peak && peak < gap.to)
        replay_.flip(gap);
    current_ = replay_.run();
    flipGreedily(
        [&](const Gap &gap) { return replay_.isDropped(gap) ? excessOf(current_.live) : 0; },
        [](const Gap &, double saved, double) { return saved; });
  }

  void dropCheapest() {
    auto perSecond = [](double saved, double seconds) { return saved / std::max(seconds, 1e-9); };
    flipGreedily(
        [&](const Gap &gap) {
          auto during = std::span(current_.live).subspan(gap.from + 1, gap.to - gap.from - 1);
          return replay_.isDropped(gap)
                     ? 0
                     : perSecond(excessOf(during, bytesOf(gap)), replay_.secondsFor(gap.buffer));
        },
        [&](const Gap &gap, double saved, double seconds) {
          return seconds <= swapPrice(bytesOf(gap)) ? perSecond(saved, seconds) : 0;
        });
  }

  /// Keeps what there is room for, and what is better swapped.
  void keepDearest() {
    std::ranges::sort(gaps_, std::greater(), [&](const Gap &gap) {
      return replay_.secondsFor(gap.buffer) / static_cast<double>(bytesOf(gap));
    });
    for (const Gap &gap : gaps_) {
      if (!replay_.isDropped(gap))
        continue;
      tryFlip(gap, [&](double saved, double seconds) {
        return (saved >= 0 && seconds <= 0) || -seconds > swapPrice(bytesOf(gap));
      });
    }
  }

  /// With the price of swapping what is still too much.
  double seconds() const {
    int64_t over = std::ranges::max(current_.live) - limit_;
    return current_.repeatedSeconds + (over > 0 ? swapPrice(over) : 0);
  }

  Schedule result() {
    replay_.run();
    return replay_.toSchedule();
  }

private:
  int64_t smallBytes() const { return limit_ / 1024; }
  int64_t bytesOf(const Gap &gap) const { return schedule_.buffers[gap.buffer].footprint(); }
  double swapPrice(int64_t bytes) const { return 2 * link_.reluctance * link_.secondsFor(bytes); }

  /// It counts up to `most` in a step.
  double excessOf(std::span<const int64_t> live, int64_t most = INT64_MAX) const {
    int64_t excess = 0;
    for (int64_t bytes : live)
      excess += std::clamp<int64_t>(bytes - limit_, 0, most);
    return static_cast<double>(excess);
  }

  /// `accepts` gets the excess that the flip saves, and the seconds that it adds.
  bool tryFlip(const Gap &gap, FunctionRef<bool(double, double)> accepts) {
    replay_.flip(gap);
    Replay::Outcome outcome = replay_.run();
    bool isAccepted = accepts(excessOf(current_.live) - excessOf(outcome.live),
                              outcome.repeatedSeconds - current_.repeatedSeconds);
    if (isAccepted)
      current_ = std::move(outcome);
    else
      replay_.flip(gap);
    return isAccepted;
  }

  /// Flips the gaps that are worth something, the best first. `hopeFor` is a quick upper bound. A
  /// worth mostly falls as others are flipped, so only the gap that seems best is judged anew.
  void flipGreedily(FunctionRef<double(const Gap &)> hopeFor,
                    FunctionRef<double(const Gap &, double, double)> worthOf) {
    constexpr double nearly = 0.9;
    std::priority_queue<std::pair<double, const Gap *>> candidates;
    for (const Gap &gap : gaps_)
      candidates.emplace(hopeFor(gap), &gap);
    while (!candidates.empty()) {
      const Gap &gap = *candidates.top().second;
      candidates.pop();
      double toBeat = candidates.empty() ? 0 : nearly * candidates.top().first;
      double worth = hopeFor(gap);
      auto isBest = [&](double saved, double seconds) {
        worth = worthOf(gap, saved, seconds);
        return worth > toBeat;
      };
      if (!(worth > toBeat && tryFlip(gap, isBest)) && worth > 0)
        candidates.emplace(worth, &gap);
    }
  }

  const Schedule &schedule_;
  int64_t limit_;
  const SwapLink &link_;
  Replay replay_;
  std::vector<Gap> gaps_;
  Replay::Outcome current_;
};

} // namespace

void recompute(Schedule &schedule, int64_t limit, const SwapLink &link) {
  if (peakLiveBytes(schedule) > limit)
    putOffUpdates(schedule, limit / 256);
  // Each round may drop again what the one before has brought back.
  constexpr int mostRounds = 3;
  for (int round = 0; round < mostRounds && peakLiveBytes(schedule) > limit; ++round) {
    Search direct(schedule, limit, link), checkpointed(schedule, limit, link);
    double unchanged = direct.seconds();
    checkpointed.startFromCheckpoints();
    for (Search *search : {&direct, &checkpointed}) {
      search->dropCheapest();
      search->keepDearest();
    }
    Search &better = direct.seconds() <= checkpointed.seconds() ? direct : checkpointed;
    if (better.seconds() >= unchanged)
      return;
    schedule = better.result();
  }
}

} // namespace ingot
