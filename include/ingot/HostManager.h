#pragma once

#include "ingot/Compilation.h"
#include "ingot/Error.h"
#include "ingot/Graph.h"
#include "ingot/Signature.h"
#include "ingot/Statistics.h"
#include "ingot/Tensor.h"

#include <chrono>
#include <functional>
#include <map>
#include <optional>

namespace ingot {

struct HostConfig {
  /// Requests that run at once, over all devices.
  size_t maxActiveRequests = 48;
  /// Requests that may wait. One more is refused.
  size_t maxQueueSize = 100;
  /// The most threads that run requests and callbacks. 0: the two limits above together.
  size_t executorThreads = 0;
};

struct DeviceConfig {
  /// "CPU", "Interpreter", "CUDA" or "OpenCL".
  std::string backendName = "CPU";
  unsigned deviceID = 0;
  /// In bytes, for weights and temporary buffers. 0: all that there is.
  uint64_t deviceMemory = 0;
  /// The NUMA node whose cores and memory a CPU device uses. Unset: the whole machine.
  std::optional<unsigned> numaNode;
};

/// `count` CPU devices, or by default one for each NUMA node. They go round the nodes, unless they
/// are fewer than the nodes: each then spans the machine. Nodes are also ignored where the cgroup
/// quota fits in one, or `setNumThreads` has asked for more threads than one has cores.
std::vector<DeviceConfig> cpuDevices(unsigned count = 0);

struct DeviceInfo {
  /// What selects the device. Its `deviceMemory` is all that it has.
  DeviceConfig config;
  /// The maker's name for it.
  std::string name;
};

/// A backend's devices on this machine. Throws, with the reason, if it has none.
std::vector<DeviceInfo> listDevices(const std::string &backendName);

struct KernelTime {
  std::string layer;
  /// The operators that the kernel runs, such as "Conv+Add+Max".
  std::string operators;
  /// Whose code it is, such as "generated" or "onednn".
  std::string provider;
  int64_t operations = 0;
  std::chrono::steady_clock::time_point start;
  std::chrono::nanoseconds duration{};
  /// Its algorithm, where there is a choice, such as "winograd 4x4".
  std::string method;
  /// Of the numbers that its `operations` multiply.
  ElemKind operandKind = ElemKind::F32;
  /// The size of all its operands and results.
  int64_t bytes = 0;
};

/// The tensors of one request, by name.
struct ExecutionContext {
  std::map<std::string, Tensor> inputs;
  /// A tensor that is already here is written in place. The others are allocated.
  std::map<std::string, Tensor> outputs;

  bool recordKernelTimes = false;
  std::vector<KernelTime> kernelTimes;
  /// Set by the run: the device's position in the HostManager's list, or that of the last part.
  size_t device = 0;
  /// If the request has not finished by then, it ends with DeadlineExceeded.
  std::optional<std::chrono::steady_clock::time_point> deadline;
};

using RunId = uint64_t;
using ResultCallback =
    std::function<void(RunId, std::optional<Error>, std::unique_ptr<ExecutionContext>)>;

/// Holds compiled networks on devices, and schedules requests for them. Any thread may call any
/// method at any time.
class HostManager {
public:
  explicit HostManager(const std::vector<DeviceConfig> &devices = cpuDevices(),
                       const HostConfig &config = {});
  HostManager(const HostManager &) = delete;
  HostManager &operator=(const HostManager &) = delete;
  /// Finishes the requests that were accepted. It must not run in one of their callbacks.
  ~HostManager();

  /// Compiles each function of `module` into a network of that name. Either all of them are added,
  /// or it throws and none is. Move the module in, so that its weights can be freed on the way.
  /// This method alone needs Ingot::Compiler.
  void addNetwork(Module module, const CompilationContext &context = {});
  /// Loads what `model-compiler` wrote with `-emit-shared` or for a GPU, onto its backend's
  /// devices. Of several bundles in `folder` it takes the one called `name`. Of `context`, only
  /// `saturateHost`, `replicationCount` and `replacesNetwork` apply. A bundle is a program: load
  /// only those that you would run.
  void addBundle(const std::string &name, const std::string &folder,
                 const CompilationContext &context = {});
  bool networkAdded(const std::string &name) const;
  /// The names and types of the network's inputs and outputs. Throws if there is no such network.
  Signature signature(const std::string &name) const;
  /// Frees the name at once, and waits for the network's accepted requests to finish, unless it is
  /// called from a callback.
  void removeNetwork(const std::string &name);
  /// Removes every network.
  void clearHost();

  /// A tensor of zeros for an input or an output. If there is a CUDA device it is pinned, so that
  /// it travels without a copy on the host. It may outlive this object.
  Tensor allocateTensor(const Type &type) const;

  /// Queues a request. The lowest priority number runs first, and ties in order of arrival.
  /// `callback` is called exactly once: on an executor thread or, if the request is refused, on
  /// this thread before the call returns. It may submit further requests with `runNetwork`.
  RunId runNetwork(const std::string &name, std::unique_ptr<ExecutionContext> context,
                   ResultCallback callback, int64_t priority = 0);
  /// Waits in the same queue, then runs the request on this thread. Throws its error.
  void runNetworkBlocking(const std::string &name, ExecutionContext &context, int64_t priority = 0);
  /// Returns true if the request will end with Cancelled, and false if it has ended or has another
  /// error. One that is running stops at its next kernel, or on a GPU at its end. Its buffers are
  /// in use until its callback.
  bool cancel(RunId id);
  /// Refuses new requests from now on, and waits for the others unless it is called from a
  /// callback.
  void shutDown();

  /// Takes the device at this position out of service, or puts it back. The requests on it end with
  /// DeviceFailed, and so do those of a network that has no other device.
  void setDeviceFailed(size_t device, bool hasFailed = true);
  Statistics statistics() const;

private:
  struct State;
  std::unique_ptr<State> state_;
};

} // namespace ingot
