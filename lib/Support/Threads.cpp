// The process's settings for threads, and the pools that follow from them.
#include "ingot/Threads.h"

#include "Support/Errors.h"
#include "Support/Fork.h"
#include "Support/Machine.h"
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

std::shared_ptr<ThreadPool> makePool(const CoreSet &place) {
  unsigned threads = wantedThreads(place);
  // More could only take turns, and evict each other's blocks from the cache.
  if (size_t processors = place.processors().size(); threads > processors) {
    LOG(WARNING) << threads << " threads were asked for, and " << processors
                 << " can run at once: the others are not started";
    threads = processors;
  }
  PoolConfig config{place, settings.pinsThreads};
  config.spinTime =
      settings.spinTime.value_or(quotaAllows(threads) ? config.spinTime : spinTimeOverQuota);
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
  if (!pool)
    pool = makePool(node ? coresOfNode(*node) : allCores());
  return pool;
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
