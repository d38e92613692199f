#include "Runtime/Scheduler.h"

#include "Support/Errors.h"

#include <glog/logging.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace ingot {
namespace {

/// The scheduler that owns this thread, if it is an executor.
thread_local const Scheduler *executorOf = nullptr;

/// Slow callbacks must not leave devices idle, nor make threads without end.
size_t executorLimit(const HostConfig &config) {
  return config.executorThreads != 0
             ? config.executorThreads
             : std::max(config.maxActiveRequests + config.maxQueueSize, config.maxQueueSize);
}

} // namespace

struct Scheduler::Request {
  RunId id = 0;
  std::shared_ptr<Entry> entry;
  ExecutionContext *context = nullptr;
  std::optional<size_t> slot;

  /// For a blocking request, which lives on its caller's stack.
  std::condition_variable *granted = nullptr;

  /// For the others, which the scheduler owns once they are admitted.
  std::unique_ptr<ExecutionContext> ownedContext;
  ResultCallback callback;

  void report(std::optional<Error> error) {
    try {
      std::exchange(callback, nullptr)(id, std::move(error), std::move(ownedContext));
    } catch (...) {
      LOG(ERROR) << "the callback of request " << id << " threw: " << currentError().what();
    }
  }
};

struct Scheduler::Entry {
  Network network;
  /// A heap, with the most preferred slot on top.
  std::vector<size_t> freeSlots;
  /// By priority, then by arrival.
  using Queue = std::map<std::pair<int64_t, RunId>, Request *>;
  Queue waiting;
  size_t unfinished = 0;

  void freeAllSlots() {
    freeSlots.resize(network.slots.size());
    std::iota(freeSlots.begin(), freeSlots.end(), 0);
  }
};

Scheduler::Scheduler(const HostConfig &config)
    : mostActive_(config.maxActiveRequests), mostWaiting_(config.maxQueueSize),
      mostExecutors_(executorLimit(config)) {
  if (mostActive_ == 0)
    fail(ErrorCode::InvalidArgument, "maxActiveRequests must be at least 1");
  executors_.emplace_back([this] { execute(); });
}

Scheduler::~Scheduler() {
  shutDown();
  ForkGuard guard;
  entries_.clear();
}

void Scheduler::shutDown() {
  CHECK(!isInCallback()) << "a HostManager cannot be destroyed by one of its callbacks";
  Lock lock(mutex_);
  stopping_ = true;
  retired_.wait(lock, [&] { return unfinished_ == 0; });
  lock.unlock();
  executorWanted_.notify_all();
  for (std::thread &executor : std::exchange(executors_, {}))
    executor.join();
}

bool Scheduler::isInCallback() const { return executorOf == this; }

/// The parent answers them. Executors start again when the child has requests of its own.
void Scheduler::forgetParentsRequests() {
  for (auto &[name, entry] : entries_) {
    entry->freeAllSlots();
    entry->waiting.clear();
    entry->unfinished = 0;
  }
  entriesWithWaiting_.clear();
  waiting_ = active_ = unfinished_ = busyExecutors_ = 0;
  abandon(started_);
  abandon(executors_);
  abandon(retired_);
  abandon(executorWanted_);
}

void Scheduler::add(const std::vector<std::string> &names,
                    FunctionRef<std::vector<Network>()> load) {
  ForkGuard guard;
  Lock lock(mutex_);
  for (const std::string &name : names)
    if (entries_.contains(name) || reservedNames_.contains(name) ||
        std::ranges::count(names, name) > 1)
      fail(ErrorCode::DuplicateNetwork, "there is already a network {}", quote(name));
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
  for (Network &network : networks) {
    auto entry = std::make_shared<Entry>();
    entry->network = std::move(network);
    entry->freeAllSlots();
    entries_.emplace(entry->network.name, entry);
  }
}

bool Scheduler::contains(const std::string &name) const {
  Lock lock(mutex_);
  return entries_.contains(name);
}

Signature Scheduler::signature(const std::string &name) const {
  Lock lock(mutex_);
  const Network &network = find(name)->network;
  return {network.inputs, network.outputs};
}

std::shared_ptr<Scheduler::Entry> Scheduler::find(const std::string &name) const {
  auto found = entries_.find(name);
  if (found == entries_.end())
    fail(ErrorCode::UnknownNetwork, "there is no network {}", quote(name));
  return found->second;
}

void Scheduler::remove(const std::string &name) {
  Lock lock(mutex_);
  std::shared_ptr<Entry> entry = find(name);
  entries_.erase(name);
  drain(lock, {entry});
}

void Scheduler::clear() {
  Lock lock(mutex_);
  std::vector<std::shared_ptr<Entry>> removed;
  for (auto &[name, entry] : std::exchange(entries_, {}))
    removed.push_back(entry);
  drain(lock, removed);
}

/// Networks are freed with `lock` open: that takes time, and may run the application's deleters.
void Scheduler::drain(Lock &lock, const std::vector<std::shared_ptr<Entry>> &entries) {
  if (isInCallback()) // It would be waiting for itself. The last request frees the network.
    return lock.unlock();
  for (const auto &entry : entries)
    retired_.wait(lock, [&] { return entry->unfinished == 0; });
  lock.unlock();
  ForkGuard guard;
  for (const auto &entry : entries)
    entry->network = {};
}

RunId Scheduler::submit(const std::string &name, std::unique_ptr<ExecutionContext> context,
                        ResultCallback callback, int64_t priority) {
  if (!callback)
    fail(ErrorCode::InvalidArgument, "a request needs a callback");
  auto request = std::make_unique<Request>();
  request->context = context.get();
  request->ownedContext = std::move(context);
  request->callback = std::move(callback);
  try {
    Lock lock(mutex_);
    admit(*request, name, priority);
    return request.release()->id;
  } catch (const Error &error) {
    request->report(error);
    return request->id;
  }
}

void Scheduler::runBlocking(const std::string &name, ExecutionContext &context, int64_t priority) {
  if (isInCallback())
    fail(ErrorCode::InvalidArgument,
         "runNetworkBlocking in a callback could wait for its own thread; use runNetwork");
  std::condition_variable granted;
  Request request{.context = &context, .granted = &granted};
  Lock lock(mutex_);
  admit(request, name, priority);
  granted.wait(lock, [&] { return request.slot.has_value(); });
  lock.unlock();

  std::optional<Error> error = run(request);
  retire(request, lock);
  if (error)
    throw Error(*error);
}

void Scheduler::admit(Request &request, const std::string &name, int64_t priority) {
  request.id = nextId_++;
  if (stopping_)
    fail(ErrorCode::RequestRefused, "the HostManager is shutting down");
  if (!request.context)
    fail(ErrorCode::InvalidArgument, "a request needs a context");
  std::shared_ptr<Entry> entry = find(name);
  try {
    entry->network.check(*request.context);
  } catch (const Error &error) {
    fail(error.code(), "network {}: {}", quote(name), error.what());
  }
  // Whatever could start has started, so this request passes nobody by starting now.
  bool startsNow = active_ < mostActive_ && !entry->freeSlots.empty() && hasThread(request);
  if (!startsNow && waiting_ >= mostWaiting_)
    fail(ErrorCode::RequestRefused, "the queue is full: {} requests are waiting", waiting_);

  entry->waiting.emplace(std::pair(priority, request.id), &request);
  entriesWithWaiting_.insert(entry.get());
  ++waiting_;
  ++unfinished_;
  ++entry->unfinished;
  request.entry = std::move(entry);
  dispatch();
}

bool Scheduler::hasThread(const Request &request) const {
  return request.granted || busyExecutors_ < mostExecutors_;
}

Scheduler::Request *Scheduler::takeNextWaiting() {
  std::optional<Entry::Queue::iterator> best;
  for (Entry *entry : entriesWithWaiting_) {
    if (entry->freeSlots.empty())
      continue;
    auto first = std::ranges::find_if(entry->waiting,
                                      [&](const auto &item) { return hasThread(*item.second); });
    if (first != entry->waiting.end() && (!best || first->first < (*best)->first))
      best = first;
  }
  if (!best)
    return nullptr;
  Request *request = (*best)->second;
  request->entry->waiting.erase(*best);
  if (request->entry->waiting.empty())
    entriesWithWaiting_.erase(request->entry.get());
  --waiting_;
  return request;
}

void Scheduler::dispatch() {
  while (Request *request = active_ < mostActive_ ? takeNextWaiting() : nullptr) {
    std::vector<size_t> &freeSlots = request->entry->freeSlots;
    std::ranges::pop_heap(freeSlots, std::greater());
    request->slot = freeSlots.back();
    freeSlots.pop_back();
    ++active_;
    if (request->granted) {
      request->granted->notify_one();
    } else {
      started_.emplace_back(request);
      wakeExecutor();
    }
  }
}

void Scheduler::wakeExecutor() {
  executorWanted_.notify_one();
  if (++busyExecutors_ <= executors_.size())
    return;
  try {
    executors_.emplace_back([this] { execute(); });
  } catch (const std::system_error &error) {
    LOG(WARNING) << "a request waits because no thread can be started: " << error.what();
  }
}

void Scheduler::execute() {
  executorOf = this;
  Lock lock(mutex_);
  while (true) {
    executorWanted_.wait(lock,
                         [&] { return !started_.empty() || (stopping_ && unfinished_ == 0); });
    if (started_.empty())
      return;
    std::unique_ptr<Request> request = std::move(started_.front());
    started_.pop_front();
    lock.unlock();

    request->report(run(*request));
    retire(*request, lock);
    --busyExecutors_;
    dispatch();
  }
}

/// Runs a request that has a slot, and passes the slot on. The caller does not hold the lock.
std::optional<Error> Scheduler::run(Request &request) {
  std::optional<Error> error;
  try {
    ForkGuard guard;
    request.entry->network.run(*request.slot, *request.context);
  } catch (...) {
    error = currentError();
  }
  Lock lock(mutex_);
  request.entry->freeSlots.push_back(*request.slot);
  std::ranges::push_heap(request.entry->freeSlots, std::greater());
  --active_;
  dispatch();
  return error;
}

/// Takes `lock` open, and leaves it closed.
void Scheduler::retire(Request &request, Lock &lock) {
  lock.lock();
  bool wasLast = --request.entry->unfinished == 0;
  lock.unlock();
  {
    ForkGuard guard;
    request.entry.reset();
  }
  lock.lock();
  --unfinished_;
  if (wasLast || unfinished_ == 0)
    retired_.notify_all();
}

} // namespace ingot
