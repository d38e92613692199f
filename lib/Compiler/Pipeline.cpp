#include "Compiler/Pipeline.h"

#include "Runtime/Placement.h"
#include "Support/Arithmetic.h"
#include "Support/Memory.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <set>

namespace ingot {
namespace {

constexpr double unlimited = std::numeric_limits<double>::infinity();

struct Load {
  double seconds = 0;
  int64_t bytes = 0;

  Load operator+(Load other) const { return {seconds + other.seconds, bytes + other.bytes}; }
  Load operator-(Load other) const { return {seconds - other.seconds, bytes - other.bytes}; }
};

struct Stage {
  size_t site, begin, end;
  Load load;
};
using Stages = std::vector<Stage>;

/// A tensor that one step writes and later ones read.
struct Intermediate {
  size_t writer;
  int64_t bytes;
  /// Otherwise it lies in the request's output.
  bool isTemporary;
};

class Planner {
public:
  Planner(const ProgramSlicer &slicer, std::span<const Site> sites, size_t parts, unsigned replicas)
      : sites_(sites), steps_(slicer.steps().size()), isCountForced_(parts != 0),
        parts_(std::max<size_t>(parts, 1)), replicas_(replicas), written_(steps_),
        lastRead_(steps_), crossing_(steps_ + 1), seenIn_(slicer.graph().size()) {
    for (size_t step = 0; step < steps_; ++step) {
      for (Value result : slicer.steps()[step].group.results()) {
        const std::vector<size_t> &readers = slicer.readersOf(result);
        Intermediate tensor{step, roundUp(result.type().bytes(), cacheLineBytes),
                            !slicer.isOutput(result)};
        if (readers.empty())
          continue;
        written_[step].push_back(tensor);
        lastRead_[readers.back()].push_back(tensor);
        crossing_[step + 1] += tensor.bytes;
        crossing_[readers.back() + 1] -= tensor.bytes;
      }
    }
    std::partial_sum(crossing_.begin(), crossing_.end(), crossing_.begin());
  }

  std::optional<Stages> plan() {
    std::optional<Stages> best = isCountForced_ ? search(unlimited, parts_) : fewestStages();
    if (!best)
      return std::nullopt;
    constexpr int halvings = 14;
    double tooFast = 0;
    for (int round = 0; round < halvings && best->size() > 1; ++round) {
      double limit = (tooFast + slowestSite(*best)) / 2;
      if (std::optional<Stages> faster = search(limit, parts_))
        best = std::move(faster);
      else
        tooFast = limit;
    }
    shrinkCuts(*best);
    return best;
  }

private:
  bool canRun(size_t site, size_t step) const { return (*sites_[site].costs)[step].canRun; }

  bool runsAnywhere(size_t step) const {
    return std::ranges::all_of(sites_, [&](const Site &s) { return (*s.costs)[step].canRun; });
  }

  std::vector<Load> loadsOf(const Stages &stages) const {
    std::vector<Load> loads(sites_.size());
    for (const Stage &stage : stages)
      loads[stage.site] = loads[stage.site] + stage.load;
    return loads;
  }

  double slowestSite(const Stages &stages) const {
    return std::ranges::max(loadsOf(stages), {}, &Load::seconds).seconds;
  }

  /// The longest stage from `begin` that ends by `last`, and takes no more than `room`.
  std::optional<Stage> longestStage(size_t site, size_t begin, size_t last, Load room) {
    constexpr double secondsPerCutByte = 1e-10;
    auto frames = static_cast<int64_t>(framesFor(parts_ * replicas_));
    std::optional<Stage> longest;
    double seconds = secondsPerCutByte * static_cast<double>(crossing_[begin]);
    int64_t constants = 0;
    int64_t live = 0;
    int64_t peak = 0;
    int64_t cut = 0;
    ++sweep_;
    for (size_t step = begin; step < last && canRun(site, step); ++step) {
      const StepCost &cost = (*sites_[site].costs)[step];
      seconds += cost.seconds;
      for (auto [constant, bytes] : cost.constants)
        constants += std::exchange(seenIn_[constant], sweep_) == sweep_ ? 0 : bytes;
      for (const Intermediate &tensor : written_[step]) {
        cut += tensor.bytes;
        live += tensor.isTemporary ? tensor.bytes : 0;
      }
      peak = std::max(peak, live);
      for (const Intermediate &tensor : lastRead_[step]) {
        cut -= tensor.writer >= begin ? tensor.bytes : 0;
        live -= tensor.writer >= begin && tensor.isTemporary ? tensor.bytes : 0;
      }
      int64_t own = constants + peak * replicas_;
      if (seconds > room.seconds || own > room.bytes)
        break;
      if (own + cut * frames <= room.bytes)
        longest = {site, begin, step + 1, {seconds, own + cut * frames}};
    }
    return longest;
  }

  /// The stages that could come next, with the most promising last. Like sites count once.
  Stages optionsAt(size_t begin, size_t last, const std::vector<Load> &loads, double limit) {
    // A site that is needed for some operators may have to save its memory for the next ones.
    size_t endOfSpecial = begin;
    while (endOfSpecial < last && !runsAnywhere(endOfSpecial))
      ++endOfSpecial;
    Stages options;
    std::set<std::tuple<const void *, int64_t, double>> tried;
    for (size_t site = 0; site < sites_.size(); ++site) {
      Load room = Load{limit, sites_[site].freeBytes} - loads[site];
      if ((isCountForced_ && stagesOn_[site] > 0) ||
          !tried.emplace(sites_[site].costs, room.bytes, room.seconds).second)
        continue;
      for (size_t end : {last, endOfSpecial})
        if (std::optional<Stage> stage = longestStage(site, begin, end, room))
          options.push_back(*stage);
    }
    std::ranges::sort(options, {}, [&](const Stage &stage) {
      return std::tuple(stage.end == endOfSpecial, stage.end, -stage.load.seconds,
                        sites_.size() - stage.site);
    });
    return options;
  }

  /// Depth first. Like sites leave one choice at each depth; with others, patience bounds the time.
  std::optional<Stages> search(double limit, size_t mostStages) {
    int patience = 200;
    Stages stages;
    std::vector<Stages> untried;
    std::vector<Load> loads(sites_.size());
    stagesOn_.assign(sites_.size(), 0);
    for (size_t begin = 0; begin < steps_; begin = stages.back().end) {
      size_t left = mostStages - stages.size();
      size_t last = isCountForced_ ? steps_ + 1 - left : steps_;
      untried.push_back(left == 0 ? Stages() : optionsAt(begin, last, loads, limit));
      while (untried.back().empty()) {
        untried.pop_back();
        if (stages.empty() || --patience == 0)
          return std::nullopt;
        loads[stages.back().site] = loads[stages.back().site] - stages.back().load;
        --stagesOn_[stages.back().site];
        stages.pop_back();
      }
      const Stage &next = stages.emplace_back(untried.back().back());
      untried.back().pop_back();
      loads[next.site] = loads[next.site] + next.load;
      ++stagesOn_[next.site];
    }
    return stages;
  }

  /// More stages have more runs in flight, whose cut tensors may call for yet more stages.
  std::optional<Stages> fewestStages() {
    size_t most = sites_.size();
    for (size_t step = 0; step < steps_; ++step)
      most += runsAnywhere(step) ? 0 : 2;
    std::optional<Stages> stages = search(unlimited, most);
    while (stages && stages->size() > parts_) {
      parts_ = stages->size();
      stages = search(unlimited, most);
    }
    return stages;
  }

  /// Moves the cut between two stages to `cut`, if both then fit and take at most `limit`.
  void moveCut(Stage &left, Stage &right, size_t cut, std::vector<Load> &loads, double limit) {
    std::vector<Load> changed = loads;
    for (const Stage *stage : {&left, &right})
      changed[stage->site] = changed[stage->site] - stage->load;
    Stages pair = {{left.site, left.begin, cut}, {right.site, cut, right.end}};
    for (Stage &stage : pair) {
      Load room = Load{limit, sites_[stage.site].freeBytes} - changed[stage.site];
      std::optional<Stage> longest = longestStage(stage.site, stage.begin, stage.end, room);
      if (!longest || longest->end != stage.end)
        return;
      stage = *longest;
      changed[stage.site] = changed[stage.site] + stage.load;
    }
    left = pair[0];
    right = pair[1];
    loads = std::move(changed);
  }

  void shrinkCuts(Stages &stages) {
    constexpr double tolerance = 1.01;
    constexpr size_t reach = 16;
    double limit = slowestSite(stages) * tolerance;
    std::vector<Load> loads = loadsOf(stages);
    for (size_t index = 1; index < stages.size(); ++index) {
      Stage &left = stages[index - 1];
      Stage &right = stages[index];
      size_t last = std::min(right.end - 1, right.begin + reach);
      for (size_t cut = std::max(left.begin + 1 + reach, left.end) - reach; cut <= last; ++cut)
        if (crossing_[cut] < crossing_[left.end])
          moveCut(left, right, cut, loads, limit);
    }
  }

  std::span<const Site> sites_;
  size_t steps_;
  bool isCountForced_;
  size_t parts_;
  unsigned replicas_;
  /// For each step.
  std::vector<std::vector<Intermediate>> written_, lastRead_;
  /// The bytes that a cut before each step would part from their readers.
  std::vector<int64_t> crossing_;
  /// For each constant, the last sweep over a stage that has counted it.
  std::vector<size_t> seenIn_;
  size_t sweep_ = 0;
  /// For each site, its stages in the current search.
  std::vector<int> stagesOn_;
};

} // namespace

std::optional<Plan> planPipeline(const ProgramSlicer &slicer, std::span<const Site> sites,
                                 size_t parts, unsigned replicas) {
  std::optional<Stages> stages = Planner(slicer, sites, parts, replicas).plan();
  if (!stages)
    return std::nullopt;
  Plan plan;
  for (const Stage &stage : *stages) {
    std::vector<size_t> steps(stage.end - stage.begin);
    std::iota(steps.begin(), steps.end(), stage.begin);
    plan.push_back({stage.site, std::move(steps)});
  }
  return plan;
}

} // namespace ingot
