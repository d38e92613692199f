// Orders a plan's steps so that all-reduces merge, and gradients are summed beside the work.
//
// The steps that do the work keep their order. An all-reduce joins a queue as soon as the work that
// it depends on is done, and a queue runs when it is full or when one of its results is needed. The
// remaining steps, which are light, run just before their first user.
#include "Transforms/ShardPlan.h"

#include <algorithm>
#include <set>
#include <utility>

namespace ingot::sharding {
namespace {

/// Beyond this, an all-reduce on the critical path gains nothing from waiting for another.
constexpr int64_t smallBytes = 64 << 10;

bool isAllReduce(const Step &step) { return step.kind == Step::Kind::AllReduce; }

bool multiplies(const Step &step) {
  return step.kind == Step::Kind::Compute && step.node->op->countOperations(*step.node) > 0;
}

bool isWork(const Plan &plan, const Step &step) {
  auto isSplit = [](const Step &other) {
    return std::ranges::any_of(other.holdings, &Holding::isSplit);
  };
  return !isAllReduce(step) && !step.operands.empty() &&
         (multiplies(step) || isSplit(step) ||
          std::ranges::any_of(step.operands, [&](size_t at) { return isSplit(plan.steps[at]); }));
}

/// For each step, whether it is an all-reduce that none of its line's shared work depends on.
std::vector<bool> findDeferrable(const Plan &plan) {
  std::vector<std::set<size_t>> awaitedAlong(plan.steps.size());
  std::vector<bool> deferrable(plan.steps.size());
  for (size_t index = plan.steps.size(); index-- > 0;) {
    const Step &step = plan.steps[index];
    std::set<size_t> &awaited = awaitedAlong[index];
    deferrable[index] = isAllReduce(step) && !awaited.contains(step.meshAxis);
    for (size_t meshAxis = 0; meshAxis < step.holdings.size(); ++meshAxis)
      if (multiplies(step) || step.holdings[meshAxis].isSplit())
        awaited.insert(meshAxis);
    for (size_t operand : step.operands)
      awaitedAlong[operand].insert(awaited.begin(), awaited.end());
  }
  return deferrable;
}

class Scheduler {
public:
  Scheduler(const Plan &plan, int64_t bucketBytes)
      : plan_(plan), bucketBytes_(bucketBytes), deferrable_(findDeferrable(plan)),
        states_(plan.steps.size()) {
    for (size_t index = 0; index < plan.steps.size(); ++index)
      if (plan.steps[index].node->as<Input>() && plan.steps[index].operands.empty())
        run(index);
    size_t wave = 0;
    for (const Moment &moment : listMoments()) {
      if (std::exchange(wave, moment.wave) != moment.wave)
        for (auto &[key, queue] : queues_)
          flush(queue);
      runWithAncestors(moment.step);
    }
  }

  std::vector<Turn> turns;

private:
  enum class State : uint8_t { Waiting, Chosen, Queued, Done };
  struct Queue {
    Turn turn;
    int64_t bytes = 0;
  };
  struct Moment {
    /// The most deferred all-reduces on a path to the step.
    size_t wave = 0;
    /// The last step of work that it depends on.
    size_t after = 0;
    size_t step = 0;

    auto operator<=>(const Moment &) const = default;
  };

  /// Of the work, the all-reduces and the outputs, in order.
  std::vector<Moment> listMoments() const {
    std::vector<Moment> all;
    std::vector<Moment> listed;
    for (const Step &step : plan_.steps) {
      Moment moment{.step = all.size()};
      for (size_t operand : step.operands) {
        moment.wave = std::max(moment.wave, all[operand].wave + (deferrable_[operand] ? 1 : 0));
        moment.after = std::max(moment.after, all[operand].after);
      }
      if (isWork(plan_, step) && moment.wave == 0)
        moment.after = moment.step;
      if (isWork(plan_, step) || isAllReduce(step))
        listed.push_back(moment);
      all.push_back(moment);
    }
    for (size_t output : plan_.outputs)
      listed.push_back({all.size(), all[output].after, output});
    std::ranges::sort(listed);
    return listed;
  }

  Queue &queueOf(size_t index) {
    const Step &step = plan_.steps[index];
    Queue &queue = queues_[{deferrable_[index], step.meshAxis, step.combiner}];
    queue.turn.isBucket = deferrable_[index];
    return queue;
  }

  void flush(Queue &queue) {
    for (size_t index : queue.turn.steps)
      states_[index] = State::Done;
    if (!queue.turn.steps.empty())
      turns.push_back(queue.turn);
    queue = {};
  }

  void run(size_t index) {
    const Step &step = plan_.steps[index];
    for (size_t operand : step.operands)
      if (states_[operand] == State::Queued)
        flush(queueOf(operand));
    if (!isAllReduce(step)) {
      states_[index] = State::Done;
      turns.push_back({{index}});
      return;
    }
    states_[index] = State::Queued;
    Queue &queue = queueOf(index);
    queue.turn.steps.push_back(index);
    queue.bytes += step.globalType().bytes();
    if (queue.bytes >= (deferrable_[index] ? bucketBytes_ : smallBytes))
      flush(queue);
  }

  void runWithAncestors(size_t last) {
    std::vector<size_t> chosen;
    auto choose = [&](size_t index) {
      if (states_[index] == State::Waiting) {
        states_[index] = State::Chosen;
        chosen.push_back(index);
      }
    };
    choose(last);
    for (size_t next = 0; next != chosen.size();)
      std::ranges::for_each(plan_.steps[chosen[next++]].operands, choose);
    std::ranges::sort(chosen);
    for (size_t index : chosen)
      run(index);
  }

  const Plan &plan_;
  int64_t bucketBytes_;
  std::vector<bool> deferrable_;
  std::vector<State> states_;
  std::map<std::tuple<bool, size_t, Opcode>, Queue> queues_;
};

} // namespace

std::vector<Turn> schedule(const Plan &plan, int64_t bucketBytes) {
  return Scheduler(plan, bucketBytes).turns;
}

} // namespace ingot::sharding
