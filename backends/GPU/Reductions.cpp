#include "GPU/Reductions.h"

#include "GPU/Grids.h"
#include "GPU/Nests.h"
#include "Ops/Reduce.h"
#include "Support/Arithmetic.h"

#include <algorithm>
#include <bit>

namespace ingot::gpu {
namespace {

constexpr int warp = 32;

int powerCovering(int64_t count, int most) {
  return static_cast<int>(std::bit_ceil(static_cast<uint64_t>(std::min<int64_t>(count, most))));
}

/// A team of threads takes turns at the elements of one result, or of one vector of results.
struct Schedule {
  /// Whether lanes and neighbouring threads lie along the last reduced axis. Otherwise they lie
  /// along the last parallel one.
  bool isAlongReduction;
  int lanes;
  /// The extents, with those that have lanes counted in vectors.
  Shape results, window;
  int team = 1;
  /// So many blocks share each window.
  int64_t splits = 1;

  Schedule(const Target &target, const LoopNest &nest);

  int threads() const {
    return std::max(team, powerCovering(team * product(results), mostThreads));
  }
  int teamsPerBlock() const { return threads() / team; }
  int64_t blocks() const { return ceilDiv(product(results), teamsPerBlock()); }
  int64_t turns() const { return ceilDiv(product(window), team * splits); }
};

Schedule::Schedule(const Target &target, const LoopNest &nest)
    : results(nest.extents.begin(), nest.extents.begin() + std::ptrdiff_t(nest.parallelRank)),
      window(nest.extents.begin() + std::ptrdiff_t(nest.parallelRank), nest.extents.end()) {
  const Expression &element = nest.reduction->element;
  size_t parallel = nest.parallelRank - 1;
  size_t reduced = nest.extents.size() - 1;
  isAlongReduction =
      results.back() == 1 || countGathers(element, reduced) < countGathers(element, parallel);
  size_t axis = isAlongReduction ? reduced : parallel;
  lanes = lanesAlong(element, axis, nest.extents[axis]);

  int64_t wanted = threadsToFill(target);
  int mostMembers = mostThreads;
  if (isAlongReduction) {
    window.back() /= lanes;
    team = powerCovering(window.back() / 4, warp);
  } else {
    for (int fewest = lanes / 4; lanes > std::max(1, fewest) && product(results) / lanes < wanted;)
      lanes /= 2;
    results.back() /= lanes;
    mostMembers /= powerCovering(product(results), warp);
  }
  constexpr int64_t shortWindow = 16;
  while (team < mostMembers && product(window) > shortWindow && turns() >= 8 &&
         product(results) * team < wanted)
    team *= 2;
  constexpr int64_t fewestTurns = 32;
  if (turns() >= 4 * fewestTurns)
    splits = std::clamp(wanted / (blocks() * threads()), int64_t{1}, turns() / fewestTurns);
}

class Reduction {
public:
  /// With splits, the nest has them as its first axis.
  Reduction(Writer &k, const LoopNest &nest, const Schedule &schedule)
      : k_(k), nest_(nest), s_(schedule), kind_(nest.reduction->element.back().kind),
        resultLanes_(s_.isAlongReduction ? 1 : s_.lanes) {}

  Launch generate() {
    if (s_.team > 1)
      k_.line("SHARED {} partial[{}][{}];", typeOf(kind_), resultLanes_, s_.threads());
    std::vector<Text> place = s_.isAlongReduction
                                  ? unflatten(k_, "THREAD", Shape{s_.teamsPerBlock(), s_.team})
                                  : unflatten(k_, "THREAD", Shape{s_.team, s_.teamsPerBlock()});
    member_ = place[s_.isAlongReduction ? 1 : 0];
    Clamped result = clamp(
        k_, "result",
        fmt::format("BLOCK_X * {} + {}", s_.teamsPerBlock(), place[s_.isAlongReduction ? 0 : 1]),
        s_.blocks() * s_.teamsPerBlock(), product(s_.results));
    std::vector<Text> coordinates = unflatten(k_, result.value, s_.results);
    if (s_.splits > 1)
      coordinates.insert(coordinates.begin(), "BLOCK_Y");
    Positions positions = ofVectors(k_, coordinates, nest_.parallelRank - 1, resultLanes_);

    takeTurns(positions);
    combineTeam();
    k_.when(both(result.isValid, s_.team > 1 ? member_ + " == 0" : ""),
            [&] { Formula(k_, nest_.result, positions).store(nest_, totals_); });
    return k_.finish({.blocks = {s_.blocks(), s_.splits, 1}, .threads = s_.threads()});
  }

private:
  Text combine(const Text &a, const Text &b) const {
    return applyOpcode(nest_.reduction->combiner, kind_, a, b);
  }

  void takeTurns(const Positions &results) {
    Text identity = literal(kind_, identityOf(nest_.reduction->combiner, kind_).toValues()[0]);
    for (int lane = 0; lane < resultLanes_; ++lane)
      k_.line("{} {} = {};", typeOf(kind_), totals_.emplace_back(k_.freshName("total")), identity);
    int64_t turns = s_.turns();
    if (turns == 0)
      return;
    // Unrolling puts several loads under way at once.
    if (turns > 1 && k_.target().isCuda())
      k_.line("#pragma unroll {}", turns <= 16 ? turns : 8);
    k_.loop("turn", turns, [&](const Text &turn) {
      Text number = s_.splits > 1 ? fmt::format("(BLOCK_Y * {} + {})", turns, turn) : turn;
      Clamped step = clamp(k_, "step", fmt::format("{} * {} + {}", number, s_.team, member_),
                           s_.splits * turns * s_.team, product(s_.window));
      Lanes elements =
          Formula(k_, nest_.reduction->element, within(results, step.value)).evaluate();
      if (s_.isAlongReduction)
        elements = {combineLanes(elements)};
      for (int lane = 0; lane < resultLanes_; ++lane) {
        Text next = combine(totals_[lane], elements[lane]);
        if (!step.isValid.empty())
          next = fmt::format("{} ? {} : {}", step.isValid, next, totals_[lane]);
        k_.line("{} = {};", totals_[lane], next);
      }
    });
  }

  Positions within(Positions positions, const Text &step) {
    for (Text &coordinate : unflatten(k_, step, s_.window))
      positions.coordinates.push_back(std::move(coordinate));
    return s_.isAlongReduction
               ? ofVectors(k_, positions.coordinates, nest_.extents.size() - 1, s_.lanes)
               : positions;
  }

  Text combineLanes(std::span<const Text> lanes) {
    if (lanes.size() == 1)
      return lanes[0];
    Text first = combineLanes(lanes.first(lanes.size() / 2));
    Text second = combineLanes(lanes.last(lanes.size() / 2));
    return k_.define(typeOf(kind_), "v", combine(first, second));
  }

  /// Leaves the team's totals with its first member, after at most two rounds.
  void combineTeam() {
    constexpr int mostPerRound = 16;
    int distance = s_.isAlongReduction ? 1 : s_.teamsPerBlock();
    for (int members = s_.team; members > 1;) {
      k_.when(members < s_.team ? fmt::format("{} < {}", member_, members) : "", [&] {
        for (int lane = 0; lane < resultLanes_; ++lane)
          k_.line("partial[{}][THREAD] = {};", lane, totals_[lane]);
      });
      k_.line("BARRIER();");
      int count = std::min(members, mostPerRound);
      members /= count;
      k_.when(fmt::format("{} < {}", member_, members), [&] {
        k_.loop("other", count - 1, [&](const Text &other) {
          for (int lane = 0; lane < resultLanes_; ++lane)
            k_.line("{} = {};", totals_[lane],
                    combine(totals_[lane], fmt::format("partial[{}][THREAD + ({} + 1) * {}]", lane,
                                                       other, members * distance)));
        });
      });
    }
  }

  Writer &k_;
  const LoopNest &nest_;
  const Schedule &s_;
  ElemKind kind_;
  int resultLanes_;
  /// The thread's number in its team.
  Text member_;
  Lanes totals_;
};

} // namespace

Candidate generateReduction(const Target &target, const LoopNest &nest,
                            std::span<const Type> arguments) {
  // A broadcast or a pool can have more steps than any argument has bytes.
  Schedule schedule(target, nest);
  Types sizes(arguments.begin(), arguments.end());
  sizes.emplace_back(ElemKind::U8, Shape{product(schedule.window) * schedule.lanes});
  Writer k(target, sizes);
  if (schedule.splits == 1)
    return {.method = schedule.team > 1 ? "teams" : "",
            .launches = {Reduction(k, nest, schedule).generate()}};

  SplitNest split =
      splitReduction(nest, nest.reduction->combiner,
                     arithmeticKind(nest.reduction->element.back().kind), schedule.splits);
  Schedule rest(target, split.whole);
  rest.splits = 1;
  Writer second(target, arguments);
  return {.method = "split teams",
          .launches = {Reduction(k, split.parts, schedule).generate(),
                       Reduction(second, split.whole, rest).generate()},
          .scratchBytes = split.scratchBytes};
}

} // namespace ingot::gpu
