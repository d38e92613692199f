#include "Runtime/Scheduler.h"

#include "Runtime/Statistics.h"
#include "Support/Errors.h"

#include <glog/logging.h>

#include <algorithm>
#include <utility>

namespace ingot {

// After a fork, the parent answers the requests that there were.
Scheduler::Scheduler(const HostConfig &config, const Devices &devices)
    : devices_(devices), dispatcher_(mutex_, config, devices), forkHandler_(mutex_, [this] {
        for (auto &[name, lane] : lanes_)
          lane->reset();
        dispatcher_.forgetRequests();
      }) {}

Scheduler::~Scheduler() {
  CHECK(!dispatcher_.isInCallback()) << "a HostManager cannot be destroyed by one of its callbacks";
  shutDown();
  clear();
}

void Scheduler::shutDown() {
  Lock lock(mutex_);
  isShutDown_ = true;
  for (auto &[name, lane] : lanes_)
    lane->isClosed = true;
  dispatcher_.dispatch();
  if (!dispatcher_.isInCallback())
    dispatcher_.shutDown(lock);
}

void Scheduler::add(const std::vector<std::string> &names, FunctionRef<std::vector<Network>()> load,
                    bool replaces) {
  drain(install(names, load, replaces));
}

/// Returns the lanes that it replaced.
Scheduler::Lanes Scheduler::install(const std::vector<std::string> &names,
                                    FunctionRef<std::vector<Network>()> load, bool replaces) {
  ForkGuard guard;
  Lock lock(mutex_);
  for (const std::string &name : names)
    if ((lanes_.contains(name) && !replaces) || std::ranges::count(names, name) > 1)
      fail(ErrorCode::DuplicateNetwork, "there is already a network {}", quote(name));
    else if (reservedNames_.contains(name))
      fail(ErrorCode::DuplicateNetwork, "there is already a network {} being added", quote(name));
  reservedNames_.insert(names.begin(), names.end());
  lock.unlock();

  std::vector<Network> networks;
  std::exception_ptr failure;
  try {
    networks = load();
  } catch (...) {
    failure = std::current_exception();
  }

  lock.lock();
  for (const std::string &name : names)
    reservedNames_.erase(name);
  if (failure)
    std::rethrow_exception(failure);
  Lanes replaced;
  for (Network &network : networks) {
    auto lane = std::make_shared<Lane>();
    lane->network = std::move(network);
    lane->reset();
    if (std::shared_ptr<Lane> old = std::exchange(lanes_[lane->network.name], lane)) {
      lane->statistics = old->statistics;
      replaced.push_back(std::move(old));
    }
  }
  close(replaced);
  return replaced;
}

bool Scheduler::contains(const std::string &name) const {
  Lock lock(mutex_);
  return lanes_.contains(name);
}

Signature Scheduler::signature(const std::string &name) const {
  Lock lock(mutex_);
  return find(name)->network.signature;
}

const std::shared_ptr<Lane> &Scheduler::find(const std::string &name) const {
  auto found = lanes_.find(name);
  if (found == lanes_.end())
    fail(ErrorCode::UnknownNetwork, "there is no network {}", quote(name));
  return found->second;
}

void Scheduler::remove(const std::string &name) {
  Lock lock(mutex_);
  Lanes removed = {find(name)};
  lanes_.erase(name);
  close(removed);
  lock.unlock();
  drain(std::move(removed));
}

void Scheduler::clear() {
  Lock lock(mutex_);
  Lanes removed;
  for (auto &[name, lane] : std::exchange(lanes_, {}))
    removed.push_back(lane);
  close(removed);
  lock.unlock();
  drain(std::move(removed));
}

void Scheduler::close(const Lanes &lanes) {
  for (const auto &lane : lanes)
    lane->isClosed = true;
  dispatcher_.dispatch();
}

/// A callback would be waiting for itself, so it leaves the network to its last request to free.
void Scheduler::drain(Lanes lanes) {
  bool waits = !dispatcher_.isInCallback();
  if (waits) {
    Lock lock(mutex_);
    dispatcher_.drain(lanes, lock);
  }
  ForkGuard guard;
  if (waits)
    for (const auto &lane : lanes)
      lane->network = {};
  lanes.clear();
}

RunId Scheduler::submit(const std::string &name, std::unique_ptr<ExecutionContext> context,
                        ResultCallback callback, int64_t priority) {
  if (!callback)
    fail(ErrorCode::InvalidArgument, "a request needs a callback");
  auto request = std::make_unique<Request>();
  request->context = context.get();
  request->priority = priority;
  request->ownedContext = std::move(context);
  request->callback = std::move(callback);
  if (Lock lock(mutex_); admit(*request, name))
    return request.release()->id;
  report(*request);
  return request->id;
}

void Scheduler::runBlocking(const std::string &name, ExecutionContext &context, int64_t priority) {
  if (dispatcher_.isInCallback())
    fail(ErrorCode::InvalidArgument,
         "runNetworkBlocking in a callback could wait for its own thread; use runNetwork");
  std::condition_variable caller;
  Request request;
  request.context = &context;
  request.priority = priority;
  request.caller = &caller;
  Lock lock(mutex_);
  if (admit(request, name))
    dispatcher_.await(request, lock);
  if (request.error)
    throw Error(*request.error);
}

bool Scheduler::admit(Request &request, const std::string &name) {
  request.id = nextId_++;
  std::optional<Error> refusal;
  try {
    if (isShutDown_)
      fail(ErrorCode::RequestRefused, "the HostManager is shutting down");
    if (!request.context)
      fail(ErrorCode::InvalidArgument, "a request needs a context");
    request.deadline = request.context->deadline;
    request.lane = find(name);
    request.lane->network.check(*request.context);
    refusal = dispatcher_.admit(request);
  } catch (...) {
    refusal = currentError();
  }
  if (!refusal)
    return true;
  request.error = refusal;
  if (std::shared_ptr<Lane> lane = std::move(request.lane)) {
    addOutcome(*lane->statistics, refusal);
    request.error = {refusal->code(), fmt::format("network {}: {}", quote(name), refusal->what())};
  }
  return false;
}

bool Scheduler::cancel(RunId id) {
  Lock lock(mutex_);
  bool isStopped = dispatcher_.stop(id, {ErrorCode::Cancelled, "the request was cancelled"});
  dispatcher_.dispatch();
  return isStopped;
}

void Scheduler::setDeviceFailed(size_t device, bool hasFailed) {
  if (device >= devices_.size())
    fail(ErrorCode::InvalidArgument, "there is no device {}: the HostManager has {}", device,
         devices_.size());
  Lock lock(mutex_);
  dispatcher_.setDeviceFailed(device, hasFailed);
  dispatcher_.dispatch();
}

Statistics Scheduler::statistics() const {
  Statistics statistics;
  for (const auto &device : devices_)
    statistics.devices.push_back({static_cast<uint64_t>(device->usedBytes()),
                                  static_cast<uint64_t>(device->capacityBytes()),
                                  device->hasFailed});
  Lock lock(mutex_);
  for (const auto &[name, lane] : lanes_)
    statistics.networks.emplace(name, *lane->statistics);
  return statistics;
}

} // namespace ingot
