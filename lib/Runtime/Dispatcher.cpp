#include "Runtime/Dispatcher.h"

#include "Runtime/Statistics.h"
#include "Support/Errors.h"
#include "Support/Fork.h"

#include <glog/logging.h>

#include <algorithm>
#include <utility>

namespace ingot {
namespace {

using Clock = Request::Clock;

/// Slow callbacks must not leave devices idle, nor make threads without end.
size_t executorLimit(const HostConfig &config) {
  return config.executorThreads != 0
             ? config.executorThreads
             : std::max(config.maxActiveRequests + config.maxQueueSize, config.maxQueueSize);
}

Request &requestOf(Job *member) { return *static_cast<Request *>(member); }

/// A blocking request needs no executor, if there is only its own stage to run.
bool runsOnCaller(const Request &request) {
  return request.caller && request.lane->network.isSimple();
}

/// A request keeps half of the time to its deadline for running.
Clock::time_point endOfBatchWait(const Request &request) {
  Clock::duration wait = request.lane->network.batchWait;
  if (request.deadline)
    wait = std::min(wait, (*request.deadline - request.arrival) / 2);
  return request.arrival + wait;
}

Error deadlineError() { return {ErrorCode::DeadlineExceeded, "the request's deadline has passed"}; }

} // namespace

void report(Request &request) {
  try {
    std::exchange(request.callback, nullptr)(request.id, std::move(request.error),
                                             std::move(request.ownedContext));
  } catch (...) {
    LOG(ERROR) << "the callback of request " << request.id << " threw: " << currentError().what();
  }
}

Dispatcher::Dispatcher(std::mutex &mutex, const HostConfig &config, const Devices &devices)
    : devices_(devices), mostActive_(config.maxActiveRequests), mostWaiting_(config.maxQueueSize),
      executors_(mutex, executorLimit(config), [this] { dispatch(); }),
      alarms_(mutex, [this](RunId id) { ring(id); }) {
  if (mostActive_ == 0)
    fail(ErrorCode::InvalidArgument, "maxActiveRequests must be at least 1");
}

std::optional<Error> Dispatcher::admit(Request &request) {
  Lane &lane = *request.lane;
  if (std::optional<Error> failure = deviceFailureOf(lane))
    return failure;
  request.arrival = Clock::now();
  if (request.deadline && *request.deadline <= request.arrival)
    return deadlineError();
  bool isBatched = lane.network.batchSizes.size() > 1;
  if (request.deadline || isBatched)
    alarms_.start();

  lane.waiting.emplace(std::pair(request.priority, request.id), &request);
  lanesWithWaiting_.insert(&lane);
  ++waiting_;
  ++lane.statistics->waiting;
  dispatch();
  if (!request.run && waiting_ > mostWaiting_) {
    leaveQueue(request);
    return Error(ErrorCode::RequestRefused,
                 fmt::format("the queue is full: {} requests are waiting", waiting_));
  }
  if (request.deadline)
    alarms_.set(*request.deadline, request.id);
  if (isBatched && !request.run)
    alarms_.set(endOfBatchWait(request), request.id);
  requests_.emplace(request.id, &request);
  ++unfinished_;
  ++lane.unfinished;
  return std::nullopt;
}

void Dispatcher::leaveQueue(Request &request) {
  Lane &lane = *request.lane;
  lane.waiting.erase({request.priority, request.id});
  if (lane.waiting.empty())
    lanesWithWaiting_.erase(&lane);
  --waiting_;
  --lane.statistics->waiting;
  alarms_.clear(endOfBatchWait(request), request.id);
}

void Dispatcher::await(Request &request, Lock &lock) {
  request.caller->wait(lock, [&] { return request.grantedSlot || request.hasEnded; });
  if (request.grantedSlot)
    runStage(*request.lane, *request.run, 0, *request.grantedSlot, lock);
  retire(request, lock);
}

std::optional<size_t> Dispatcher::freeSlot(const Lane &lane, size_t stage) const {
  const std::vector<Network::Slot> &slots = lane.network.stages[stage].slots;
  for (size_t slot = 0; slot < slots.size(); ++slot)
    if (!lane.stages[stage].occupants[slot] && !devices_[slots[slot].device]->hasFailed)
      return slot;
  return std::nullopt;
}

void Dispatcher::dispatch() {
  do
    startReadyStages();
  while (startNextRun());
}

void Dispatcher::startReadyStages() {
  std::erase_if(lanesWithReady_, [&](Lane *lane) {
    bool isDone = true;
    for (size_t stage = lane->stages.size(); stage-- > 0;) {
      std::deque<Run *> &ready = lane->stages[stage].ready;
      while (std::optional<size_t> slot = ready.empty() ? std::nullopt : freeSlot(*lane, stage)) {
        startStage(*lane, *ready.front(), stage, *slot);
        ready.pop_front();
      }
      isDone = isDone && ready.empty();
    }
    return isDone;
  });
}

/// Zero while a batch is still worth waiting for.
size_t Dispatcher::batchThatCanStart(const Lane &lane) const {
  const std::vector<size_t> &sizes = lane.network.batchSizes;
  size_t waiting = lane.waiting.size();
  auto hasWaitedLongEnough = [](const auto &item) {
    return endOfBatchWait(*item.second) <= Clock::now();
  };
  if (waiting < std::min(sizes.back(), mostActive_) && !lane.isClosed && waiting_ <= mostWaiting_ &&
      std::ranges::none_of(lane.waiting, hasWaitedLongEnough))
    return 0;
  return *--std::ranges::upper_bound(sizes, std::min(waiting, mostActive_ - active_));
}

bool Dispatcher::startNextRun() {
  if (active_ == mostActive_)
    return false;
  std::optional<Lane::Queue::iterator> best;
  size_t count = 0;
  for (Lane *lane : lanesWithWaiting_) {
    if (lane->freeRuns.empty() || !freeSlot(*lane, 0))
      continue;
    auto first = std::ranges::find_if(lane->waiting, [&](const auto &item) {
      return executors_.haveRoom() || runsOnCaller(*item.second);
    });
    if (first == lane->waiting.end() || (best && (*best)->first < first->first))
      continue;
    if (size_t batch = batchThatCanStart(*lane)) {
      best = first;
      count = batch;
    }
  }
  if (best)
    startRun(*(*best)->second->lane, *best, count);
  return best.has_value();
}

void Dispatcher::startRun(Lane &lane, Lane::Queue::iterator first, size_t count) {
  Run &run = *lane.freeRuns.back();
  lane.freeRuns.pop_back();
  run.start = Clock::now();
  while (run.members.size() < count) {
    Request &request = *(first++)->second;
    leaveQueue(request);
    request.run = &run;
    request.context->kernelTimes.clear();
    run.members.push_back(&request);
    addDuration(lane.statistics->queueTime, run.start - request.arrival);
  }
  active_ += count;
  lane.statistics->running += count;
  ++lane.statistics->runs;

  run.waitsFor.clear();
  for (const Network::Stage &stage : lane.network.stages)
    run.waitsFor.push_back(stage.predecessors);
  run.openStages = 1;
  startStage(lane, run, 0, *freeSlot(lane, 0));
  for (size_t stage = 1; stage < run.waitsFor.size(); ++stage)
    if (run.waitsFor[stage] == 0)
      makeReady(lane, run, stage);
}

void Dispatcher::makeReady(Lane &lane, Run &run, size_t stage) {
  ++run.openStages;
  lane.stages[stage].ready.push_back(&run);
  lanesWithReady_.insert(&lane);
}

void Dispatcher::startStage(Lane &lane, Run &run, size_t stage, size_t slot) {
  lane.stages[stage].occupants[slot] = &run;
  if (Request &request = requestOf(run.members[0]); runsOnCaller(request)) {
    request.grantedSlot = slot;
    return request.caller->notify_one();
  }
  executors_.post([=, this, &lane, &run](Lock &lock) { runStage(lane, run, stage, slot, lock); });
}

void Dispatcher::runStage(Lane &lane, Run &run, size_t stage, size_t slot, Lock &lock) {
  lock.unlock();
  std::optional<Error> error;
  try {
    ForkGuard guard;
    lane.network.run(stage, slot, run.frame, run.members, run.stops);
  } catch (...) {
    error = currentError();
  }
  lock.lock();

  const Network::Stage &finished = lane.network.stages[stage];
  if (error)
    stopRun(lane, run, *error);
  if (error && error->code() == ErrorCode::DeviceFailed)
    setDeviceFailed(finished.slots[slot].device, true);
  lane.stages[stage].occupants[slot] = nullptr;
  for (size_t successor : finished.successors)
    if (!run.stops && --run.waitsFor[successor] == 0)
      makeReady(lane, run, successor);
  std::vector<Request *> due = --run.openStages == 0 ? endRun(lane, run) : std::vector<Request *>();
  dispatch();
  for (Request *request : due)
    callBack(*request, lock);
}

void Dispatcher::ring(RunId id) {
  auto found = requests_.find(id);
  if (found != requests_.end() && found->second->deadline &&
      *found->second->deadline <= Clock::now())
    stop(id, deadlineError());
  dispatch();
}

bool Dispatcher::stop(RunId id, const Error &error) {
  auto found = requests_.find(id);
  if (found == requests_.end() || found->second->verdict)
    return false;
  Request &request = *found->second;
  request.verdict = error;
  if (!request.run) {
    leaveQueue(request);
    if (end(request, std::nullopt))
      postCallback(request);
  } else if (std::ranges::all_of(request.run->members, [](Job *member) {
               return requestOf(member).verdict.has_value();
             })) {
    stopRun(*request.lane, *request.run, error);
  }
  return true;
}

/// Stages that are running end at their next kernel, and no other starts.
void Dispatcher::stopRun(Lane &lane, Run &run, const Error &error) {
  if (run.stops.exchange(true))
    return;
  run.error = error;
  for (Lane::Stage &stage : lane.stages)
    run.openStages -= std::erase(stage.ready, &run);
  if (std::ranges::all_of(lane.stages,
                          [](const Lane::Stage &stage) { return stage.ready.empty(); }))
    lanesWithReady_.erase(&lane);
  if (run.openStages == 0)
    for (Request *request : endRun(lane, run))
      postCallback(*request);
}

Error Dispatcher::failureOf(size_t device) const {
  return {ErrorCode::DeviceFailed, devices_[device]->describe() + " has failed"};
}

/// Set if a stage has no device left.
std::optional<Error> Dispatcher::deviceFailureOf(const Lane &lane) const {
  for (const Network::Stage &stage : lane.network.stages)
    if (std::ranges::all_of(stage.slots, [&](const Network::Slot &slot) {
          return devices_[slot.device]->hasFailed.load();
        }))
      return failureOf(stage.slots[0].device);
  return std::nullopt;
}

void Dispatcher::setDeviceFailed(size_t device, bool hasFailed) {
  devices_[device]->hasFailed = hasFailed;
  std::vector<std::pair<RunId, Error>> doomed;
  for (const auto &[id, request] : requests_) {
    const Lane &lane = *request->lane;
    if (std::optional<Error> failure = deviceFailureOf(lane))
      doomed.emplace_back(id, *failure);
    for (size_t stage = 0; hasFailed && request->run && stage < lane.stages.size(); ++stage)
      for (size_t slot = 0; const Run *occupant : lane.stages[stage].occupants)
        if (lane.network.stages[stage].slots[slot++].device == device && occupant == request->run)
          doomed.emplace_back(id, failureOf(device));
  }
  for (const auto &[id, error] : doomed)
    stop(id, error);
}

/// Returns the requests whose callbacks are due.
std::vector<Request *> Dispatcher::endRun(Lane &lane, Run &run) {
  Clock::duration taken = Clock::now() - run.start;
  std::vector<Request *> due;
  for (Job *member : run.members) {
    addDuration(lane.statistics->runTime, taken);
    if (end(requestOf(member), run.error))
      due.push_back(&requestOf(member));
  }
  active_ -= run.members.size();
  lane.statistics->running -= run.members.size();
  run.members.clear();
  run.error.reset();
  run.stops = false;
  lane.freeRuns.push_back(&run);
  return due;
}

bool Dispatcher::end(Request &request, const std::optional<Error> &error) {
  if (request.verdict || error)
    request.error = request.verdict ? request.verdict : error;
  addOutcome(*request.lane->statistics, request.error);
  requests_.erase(request.id);
  if (request.deadline)
    alarms_.clear(*request.deadline, request.id);
  request.hasEnded = true;
  if (request.caller)
    request.caller->notify_one();
  return !request.caller;
}

void Dispatcher::postCallback(Request &request) {
  executors_.post([this, &request](Lock &lock) { callBack(request, lock); });
}

void Dispatcher::callBack(Request &request, Lock &lock) {
  std::unique_ptr<Request> owned(&request);
  lock.unlock();
  report(request);
  lock.lock();
  retire(request, lock);
}

void Dispatcher::retire(Request &request, Lock &lock) {
  std::shared_ptr<Lane> lane = std::move(request.lane);
  bool wasLast = --lane->unfinished == 0;
  if (wasLast && lane->isClosed) {
    // Freeing a network takes time, and may run the application's deleters.
    lock.unlock();
    {
      ForkGuard guard;
      lane.reset();
    }
    lock.lock();
  }
  if (--unfinished_ == 0 || wasLast)
    retired_.notify_all();
}

void Dispatcher::drain(std::span<const std::shared_ptr<Lane>> lanes, Lock &lock) {
  for (const auto &lane : lanes)
    retired_.wait(lock, [&] { return lane->unfinished == 0; });
}

void Dispatcher::shutDown(Lock &lock) {
  retired_.wait(lock, [&] { return unfinished_ == 0; });
  executors_.stop(lock);
  alarms_.stop(lock);
}

void Dispatcher::forgetRequests() {
  requests_.clear();
  lanesWithWaiting_.clear();
  lanesWithReady_.clear();
  waiting_ = active_ = unfinished_ = 0;
  abandon(retired_);
  executors_.forgetThreads();
  alarms_.forgetThread();
}

} // namespace ingot
