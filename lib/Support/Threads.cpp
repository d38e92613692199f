// The process's settings for threads, and the pools that follow from them.
#include "ingot/Threads.h"

#include "Support/Errors.h"
#include "Support/Fork.h"
#include "Support/Machine.h"
#include "Support/PoolShares.h"
#include "Support/ThreadCount.h"
#include "Support/ThreadPool.h"

#include <glog/logging.h>

#include <algorithm>
#include <map>
#include <utility>

namespace ingot {
namespace {

using std::chrono::microseconds;

constexpr unsigned mostThreads = 1024;
constexpr microseconds longestSpinTime = std::chrono::seconds(1);

/// Threads that outnumber the quota's cores would spin away the time that their tasks need.
constexpr microseconds spinTimeOverQuota{20};

struct Settings {
  /// 0: the default.
  unsigned threads = 0;
  bool pinsThreads = false;
  std::optional<microseconds> spinTime;
};

/// By NUMA node and ThreadCount.
using Pools = std::map<std::pair<std::optional<unsigned>, unsigned>, std::shared_ptr<ThreadPool>>;

std::mutex mutex;
Settings settings;
Pools pools;
const ForkHandler forkHandler(mutex, [] { abandon(pools); });
thread_local unsigned countOfThisThread = 0;

void checkCount(unsigned count) {
  if (count > mostThreads)
    fail(ErrorCode::InvalidArgument, "{} threads are more than the limit of {}", count,
         mostThreads);
}

/// The place's part of the usable cores.
unsigned defaultThreads(const CoreSet &place) {
  size_t share = usableCores() * place.cores.size() / allCores().cores.size();
  return std::clamp<size_t>(share, 1, mostThreads);
}

unsigned wantedThreads(const CoreSet &place) {
  if (countOfThisThread != 0)
    return countOfThisThread;
  return settings.threads != 0 ? settings.threads : defaultThreads(place);
}

unsigned threadsThatFit(unsigned threads, const CoreSet &place) {
  // More could only take turns, and evict each other's blocks from the cache.
  if (size_t processors = place.processors().size(); threads > processors) {
    LOG(WARNING) << threads << " threads were asked for, and " << processors
                 << " can run at once: the others are not started";
    return processors;
  }
  return threads;
}

/// `allThreads` counts those of the other pools that share the processor time.
std::shared_ptr<ThreadPool> makePool(unsigned threads, const CoreSet &place, unsigned allThreads) {
  PoolConfig config{place, settings.pinsThreads};
  config.spinTime =
      settings.spinTime.value_or(quotaAllows(allThreads) ? config.spinTime : spinTimeOverQuota);
  return std::make_shared<ThreadPool>(threads, config);
}

/// A request that is running keeps its pool until it ends.
template <typename Value>
void change(Value &setting, Value value) {
  Pools outdated;
  std::lock_guard lock(mutex);
  if (std::exchange(setting, value) != value)
    outdated.swap(pools);
}

} // namespace

std::shared_ptr<ThreadPool> ThreadPool::global(std::optional<unsigned> node) {
  std::lock_guard lock(mutex);
  std::shared_ptr<ThreadPool> &pool = pools[{node, countOfThisThread}];
  if (!pool) {
    const CoreSet &place = node ? coresOfNode(*node) : allCores();
    unsigned threads = threadsThatFit(wantedThreads(place), place);
    pool = makePool(threads, place, threads);
  }
  return pool;
}

std::vector<std::shared_ptr<ThreadPool>>
divideThreads(std::span<const std::optional<unsigned>> nodes) {
  std::lock_guard lock(mutex);
  unsigned all = threadsThatFit(wantedThreads(allCores()), allCores());
  auto partOf = [](size_t whole, size_t index, size_t parts) {
    return std::pair(whole * index / parts,
                     std::max<size_t>(1, whole * (index + 1) / parts - whole * index / parts));
  };
  std::vector<std::shared_ptr<ThreadPool>> divided;
  for (std::optional<unsigned> node : nodes) {
    size_t device = divided.size();
    CoreSet place = node ? coresOfNode(*node) : allCores();
    auto [first, count] = partOf(place.cores.size(), std::ranges::count(nodes.first(device), node),
                                 std::ranges::count(nodes, node));
    place.cores = {place.cores.begin() + first, place.cores.begin() + first + count};
    size_t threads = std::min(partOf(all, device, nodes.size()).second, place.processors().size());
    divided.push_back(makePool(threads, place, std::max<size_t>(all, nodes.size())));
  }
  return divided;
}

std::vector<unsigned> nodesForDevices() {
  std::vector<CoreSet> nodes = numaNodes();
  if (nodes.size() < 2)
    return {};
  std::ranges::sort(
      nodes, {}, [](const CoreSet &node) { return std::pair(-std::ssize(node.cores), node.node); });
  size_t mostCores = nodes[0].cores.size();
  std::lock_guard lock(mutex);
  if (usableCores() <= mostCores || settings.threads > mostCores)
    return {};
  std::vector<unsigned> numbers(nodes.size());
  std::ranges::transform(nodes, numbers.begin(), [](const CoreSet &node) { return *node.node; });
  return numbers;
}

void setNumThreads(unsigned count) {
  checkCount(count);
  change(settings.threads, count);
}

unsigned numThreads() {
  std::lock_guard lock(mutex);
  return wantedThreads(allCores());
}

ThreadCount::ThreadCount(unsigned count) : outer_(countOfThisThread) {
  checkCount(count);
  countOfThisThread = count;
}

ThreadCount::~ThreadCount() { countOfThisThread = outer_; }

unsigned ThreadCount::current() { return countOfThisThread; }

void setPinThreads(bool pins) { change(settings.pinsThreads, pins); }

void setSpinTime(microseconds time) {
  if (time < microseconds(0) || time > longestSpinTime)
    fail(ErrorCode::InvalidArgument, "the spin time must lie between 0 and {} microseconds, not {}",
         longestSpinTime.count(), time.count());
  change(settings.spinTime, std::optional(time));
}

} // namespace ingot
