#include "Runtime/Gpu/GpuSlot.h"

#include "Support/Arithmetic.h"

namespace ingot::gpu {

int64_t GpuSlot::bytesFor(const LoadedArtifact &loaded) {
  WorkingMemory::Sizes sizes;
  sizes.include(loaded);
  int64_t bytes = sizes.total();
  for (const std::vector<Port> *ports : {&loaded.artifact->inputs, &loaded.artifact->outputs})
    for (const Port &port : *ports)
      bytes = checkedAdd(bytes, port.type.bytes());
  return bytes;
}

GpuSlot::GpuSlot(Driver &driver, std::string device,
                 const std::shared_ptr<const LoadedArtifact> &loaded,
                 FunctionRef<Buffer(int64_t)> allocate)
    : device_(std::move(device)), stream_(driver.makeStream()) {
  WorkingMemory::Sizes sizes;
  sizes.include(*loaded);
  WorkingMemory memory{allocate(sizes.temporaries), allocate(sizes.scratch),
                       allocate(sizes.workspace), allocate(sizes.status)};
  execution_ = std::make_unique<Execution>(driver, *stream_, loaded, std::move(memory),
                                           [&](const Port &port, Location::Area) {
                                             return Execution::Place{allocate(port.type.bytes())};
                                           });
  enqueueAll_ = stream_->record([this] { enqueueKernels(false); });
}

void GpuSlot::enqueueKernels(bool marksTimes) {
  if (marksTimes)
    stream_->mark();
  for (size_t step = 0; step < execution_->artifact().steps.size(); ++step) {
    execution_->enqueueKernel(step);
    if (marksTimes)
      stream_->mark();
  }
}

void GpuSlot::execute(const std::atomic<bool> &stops, ExecutionContext &context) {
  execution_->start(context);
  if (stops.load(std::memory_order_relaxed)) {
    stream_->finish();
    return;
  }
  if (context.recordKernelTimes)
    enqueueKernels(true);
  else
    enqueueAll_();
  execution_->fetch(context);
  execution_->conclude(context, stream_->finish());
}

void GpuSlot::runUntil(const std::atomic<bool> &stops, ExecutionContext &context) {
  context.kernelTimes.clear();
  withContext(device_, [&] { finishingOnError(*stream_, [&] { execute(stops, context); }); });
  execution_->raiseKernelError();
}

} // namespace ingot::gpu
