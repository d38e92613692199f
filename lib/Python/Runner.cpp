#include "Runner.h"

namespace ingot::python {

Runner::Runner(std::shared_ptr<const Artifact> artifact, const DeviceConfig &device)
    : artifact_(std::move(artifact)), device_(makeDevice(device)),
      freeSlots_(device_->load(artifact_, 1)) {}

std::unique_ptr<ExecutionSlot> Runner::takeSlot() {
  std::unique_lock lock(mutex_);
  if (freeSlots_.empty()) {
    lock.unlock();
    return std::move(device_->load(artifact_, 1)[0]);
  }
  std::unique_ptr<ExecutionSlot> slot = std::move(freeSlots_.back());
  freeSlots_.pop_back();
  return slot;
}

void Runner::run(ExecutionContext &context) {
  std::unique_ptr<ExecutionSlot> slot = takeSlot();
  slot->run(context);
  std::lock_guard lock(mutex_);
  freeSlots_.push_back(std::move(slot));
}

} // namespace ingot::python
