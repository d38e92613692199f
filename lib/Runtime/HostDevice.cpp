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
struct HostDevice::Reservation {
  std::shared_ptr<const Artifact> artifact;
  std::vector<Ledger::Entry> entries;
};

class HostDevice::Slot final : public ExecutionSlot {
public:
  Slot(std::shared_ptr<const Reservation> reservation, std::optional<unsigned> node)
      : reservation_(std::move(reservation)), artifact_(*reservation_->artifact), node_(node),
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

int64_t HostDevice::installedBytes() const { return static_cast<int64_t>(usableMemory()); }

std::vector<Ledger::Entry> HostDevice::reserve(int64_t bytes, std::span<const Tensor> constants) {
  int64_t capacity = capacityBytes();
  std::lock_guard lock(mutex_);
  requireRoom(checkedAdd(bytes, ledger_.missingBytes(constants)), capacity - usedBytes());
  std::vector<Ledger::Entry> entries = {ledger_.enter(bytes)};
  for (const Tensor &constant : constants)
    entries.push_back(ledger_.share(constant, [] { return nullptr; }));
  return entries;
}

Tensor HostDevice::allocate(const Type &type) {
  struct Memory {
    std::vector<Ledger::Entry> entries;
    std::shared_ptr<std::byte> bytes;
  };
  auto memory = std::make_shared<Memory>(
      Memory{reserve(type.bytes()), allocateTemporaries(type.bytes(), config().numaNode)});
  return {type, memory->bytes.get(), memory};
}

std::vector<std::unique_ptr<ExecutionSlot>>
HostDevice::load(const std::shared_ptr<const Artifact> &artifact, unsigned count) {
  std::optional<unsigned> node = config().numaNode;
  auto reservation = std::make_shared<Reservation>();
  reservation->artifact = node ? copyToNode(*artifact, *node) : artifact;
  reservation->entries =
      reserve(checkedMultiply(artifact->temporaryBytes, count), reservation->artifact->constants);
  std::vector<std::unique_ptr<ExecutionSlot>> slots(count);
  for (auto &slot : slots)
    slot = std::make_unique<Slot>(reservation, node);
  return slots;
}

std::unique_ptr<StatefulSlot> HostDevice::loadStateful(StatefulNetwork /*network*/) {
  fail(ErrorCode::Unsupported, "{} cannot hold variables", describe());
}

} // namespace ingot
