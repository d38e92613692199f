#pragma once

#include "Runtime/Dispatcher.h"
#include "Support/Fork.h"
#include "Support/FunctionRef.h"

namespace ingot {

/// The HostManager's networks by name, and the way in for their requests. HostManager.h has the
/// contracts.
class Scheduler {
public:
  Scheduler(const HostConfig &config, const Devices &devices);
  Scheduler(const Scheduler &) = delete;
  Scheduler &operator=(const Scheduler &) = delete;
  ~Scheduler();

  void shutDown();

  /// Holds `names` while `load` runs, with no lock, and then adds the networks that it returns.
  void add(const std::vector<std::string> &names, FunctionRef<std::vector<Network>()> load,
           bool replaces = false);
  bool contains(const std::string &name) const;
  Signature signature(const std::string &name) const;
  void remove(const std::string &name);
  void clear();

  RunId submit(const std::string &name, std::unique_ptr<ExecutionContext> context,
               ResultCallback callback, int64_t priority);
  void runBlocking(const std::string &name, ExecutionContext &context, int64_t priority);
  bool cancel(RunId id);

  void setDeviceFailed(size_t device, bool hasFailed);
  Statistics statistics() const;

private:
  using Lock = std::unique_lock<std::mutex>;
  using Lanes = std::vector<std::shared_ptr<Lane>>;

  const std::shared_ptr<Lane> &find(const std::string &name) const;
  /// Says whether the request is accepted, and otherwise sets its error.
  bool admit(Request &request, const std::string &name);
  Lanes install(const std::vector<std::string> &names, FunctionRef<std::vector<Network>()> load,
                bool replaces);
  void close(const Lanes &lanes);
  void drain(Lanes lanes);

  const Devices &devices_;
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Lane>> lanes_;
  std::set<std::string> reservedNames_;
  RunId nextId_ = 0;
  bool isShutDown_ = false;
  Dispatcher dispatcher_;

  ForkHandler forkHandler_;
};

} // namespace ingot
