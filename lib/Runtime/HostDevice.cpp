#include "Runtime/HostDevice.h"

#include "Support/Arithmetic.h"
#include "Support/Machine.h"
#include "Support/Memory.h"
#include "Support/ThreadPool.h"
#include "Tensor/TensorPool.h"

namespace ingot {
namespace {

/// The artifact with its constants in the node's memory, where all networks share them.
std::shared_ptr<const Artifact> copyToNode(Artifact artifact, unsigned node) {
  static TensorPool pool;
  ThreadBinding binding(coresOfNode(node).processors());
  pool.internAll(artifact.constants, node);
  return std::make_shared<const Artifact>(std::move(artifact));
}

std::shared_ptr<std::byte> allocateTemporaries(int64_t bytes, std::optional<unsigned> node) {
  return node ? Arena(Arena::footprint(bytes), node).allocate(bytes) : allocateZeroed(bytes);
}

} // namespace

/// The device memory of one loaded artifact, held for as long as any of its slots.
class HostDevice::Reservation {
public:
  Reservation(HostDevice &device, std::shared_ptr<const Artifact> artifact, unsigned slots)
      : device_(device), artifact_(std::move(artifact)),
        temporaryBytes_(checkedMultiply(artifact_->temporaryBytes, slots)) {
    int64_t capacity = device.capacityBytes();
    std::lock_guard lock(device.mutex_);
    int64_t free = capacity - device.usedBytes_;
    if (int64_t needed = count(+1); needed > free) {
      count(-1);
      fail(ErrorCode::OutOfMemory, "needs {} on {}, which has {} free", formatBytes(needed),
           device.describe(), formatBytes(free));
    }
  }
  Reservation(const Reservation &) = delete;
  Reservation &operator=(const Reservation &) = delete;
  ~Reservation() {
    std::lock_guard lock(device_.mutex_);
    count(-1);
  }

  const Artifact &artifact() const { return *artifact_; }

private:
  /// Enters the artifact in the device's books, or takes it out. Returns the bytes concerned.
  int64_t count(int sign) {
    int64_t bytes = temporaryBytes_;
    for (const Tensor &constant : artifact_->constants) {
      int before = device_.constantUsers_[constant.data()];
      int after = device_.constantUsers_[constant.data()] += sign;
      if (before == 0 || after == 0)
        bytes += constant.type().bytes();
      if (after == 0)
        device_.constantUsers_.erase(constant.data());
    }
    device_.usedBytes_ += sign * bytes;
    return bytes;
  }

  HostDevice &device_;
  std::shared_ptr<const Artifact> artifact_;
  int64_t temporaryBytes_;
};

class HostDevice::Slot final : public ExecutionSlot {
public:
  Slot(std::shared_ptr<const Reservation> reservation, std::optional<unsigned> node)
      : reservation_(std::move(reservation)), artifact_(reservation_->artifact()), node_(node),
        temporaries_(allocateTemporaries(artifact_.temporaryBytes, node)) {
    for (const Artifact::Step &step : artifact_.steps)
      for (Location location : step.arguments)
        addArgument(location);
  }

  void runUntil(const std::atomic<bool> &stops, ExecutionContext &context) override {
    using Clock = std::chrono::steady_clock;
    std::shared_ptr<ThreadPool> pool = ThreadPool::global(node_);
    ThreadPool::Visit visit(*pool);
    for (auto [argument, port] : inputArguments_)
      arguments_[argument] = context.inputs.at(port->name).data();
    for (auto [argument, port] : outputArguments_)
      arguments_[argument] = context.outputs.at(port->name).data();
    context.kernelTimes.clear();
    std::span<void *const> remaining = arguments_;
    for (const Artifact::Step &step : artifact_.steps) {
      if (stops.load(std::memory_order_relaxed))
        return;
      std::span<void *const> arguments = remaining.first(step.arguments.size());
      remaining = remaining.subspan(arguments.size());
      auto start = context.recordKernelTimes ? Clock::now() : Clock::time_point();
      try {
        static_cast<const HostKernel &>(*step.kernel).run(arguments, *pool);
      } catch (const Error &error) {
        fail(error.code(), "{} {}: {}", step.operators, quote(step.layer), error.what());
      }
      if (context.recordKernelTimes)
        context.kernelTimes.push_back({step.layer, step.operators,
                                       std::string(step.kernel->provider()), step.operations, start,
                                       Clock::now() - start, std::string(step.kernel->method()),
                                       step.operandKind, step.bytes});
    }
  }

private:
  void addArgument(Location location) {
    void *&address = arguments_.emplace_back();
    switch (location.area) {
    case Location::Area::Constant: // Kernels write only their results.
      address = const_cast<std::byte *>(artifact_.constants[location.position].data());
      break;
    case Location::Area::Input:
      inputArguments_.emplace_back(arguments_.size() - 1, &artifact_.inputs[location.position]);
      break;
    case Location::Area::Output:
      outputArguments_.emplace_back(arguments_.size() - 1, &artifact_.outputs[location.position]);
      break;
    case Location::Area::Temporary:
      address = temporaries_.get() + location.position;
      break;
    }
  }

  std::shared_ptr<const Reservation> reservation_;
  const Artifact &artifact_;
  std::optional<unsigned> node_;
  std::shared_ptr<std::byte> temporaries_;
  /// Those of all steps, in a row.
  std::vector<void *> arguments_;
  /// The positions in that row that each request fills in.
  std::vector<std::pair<size_t, const Port *>> inputArguments_, outputArguments_;
};

HostDevice::HostDevice(const DeviceConfig &config) : Device(config) {
  if (!config.numaNode)
    return;
  if (config.backendName != "CPU")
    fail(ErrorCode::Unsupported, "{}: only CPU devices have a NUMA node", describe());
  withContext(describe(), [&] { coresOfNode(*config.numaNode); });
}

int64_t HostDevice::usedBytes() const {
  std::lock_guard lock(mutex_);
  return usedBytes_;
}

int64_t HostDevice::capacityBytes() const {
  uint64_t all = usableMemory();
  return static_cast<int64_t>(config().deviceMemory == 0 ? all
                                                         : std::min(all, config().deviceMemory));
}

Tensor HostDevice::allocate(const Type &type) {
  struct Memory {
    Reservation reservation;
    std::shared_ptr<std::byte> bytes;
  };
  auto request = std::make_shared<const Artifact>(Artifact{.temporaryBytes = type.bytes()});
  std::shared_ptr<Memory> memory(
      new Memory{{*this, request, 1}, allocateTemporaries(type.bytes(), config().numaNode)});
  return {type, memory->bytes.get(), memory};
}

std::vector<std::unique_ptr<ExecutionSlot>>
HostDevice::load(const std::shared_ptr<const Artifact> &artifact, unsigned count) {
  std::optional<unsigned> node = config().numaNode;
  auto reservation = std::make_shared<const Reservation>(
      *this, node ? copyToNode(*artifact, *node) : artifact, count);
  std::vector<std::unique_ptr<ExecutionSlot>> slots(count);
  for (auto &slot : slots)
    slot = std::make_unique<Slot>(reservation, node);
  return slots;
}

} // namespace ingot
