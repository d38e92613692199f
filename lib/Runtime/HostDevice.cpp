#include "Runtime/HostDevice.h"

#include "Runtime/HostStatefulSlot.h"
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
        temporaries_(allocateTemporaries(artifact_.temporaryBytes, node)),
        steps_(artifact_, temporaries_.get()) {}

  void runUntil(const std::atomic<bool> &stops, ExecutionContext &context) override {
    std::shared_ptr<ThreadPool> pool = ThreadPool::global(node_);
    ThreadPool::Visit visit(*pool);
    steps_.bind(context);
    for (size_t step = 0; step < steps_.size() && !stops.load(std::memory_order_relaxed); ++step)
      steps_.runKernel(step, context, *pool);
  }

private:
  std::shared_ptr<const Reservation> reservation_;
  const Artifact &artifact_;
  std::optional<unsigned> node_;
  std::shared_ptr<std::byte> temporaries_;
  BoundSteps steps_;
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

std::unique_ptr<StatefulSlot> HostDevice::loadStateful(StatefulNetwork network) {
  std::optional<unsigned> node = config().numaNode;
  std::vector<Tensor> constants;
  for (auto &artifact : network.artifacts) {
    if (node)
      artifact = copyToNode(*artifact, *node);
    constants.insert(constants.end(), artifact->constants.begin(), artifact->constants.end());
  }

  int64_t usedBefore = usedBytes();
  HostStatefulSlot::Memory memory{.node = node, .entries = reserve(0, constants)};
  memory.constantBytes = usedBytes() - usedBefore;
  int64_t bytes = HostStatefulSlot::areaBytes(network);
  int64_t free = capacityBytes() - usedBytes();
  if (network.pagingFactor > 1 && bytes > free) {
    requireRoom(bytes, pagedCapacity(network.pagingFactor) - usedBytes());
    memory.residentBytes = bytes = free;
  }
  memory.entries.push_back(reserve(bytes).front());
  if (!memory.residentBytes)
    memory.area = allocateTemporaries(bytes, node);
  return withContext(describe(), [&] {
    return std::make_unique<HostStatefulSlot>(std::move(network), std::move(memory));
  });
}

} // namespace ingot
