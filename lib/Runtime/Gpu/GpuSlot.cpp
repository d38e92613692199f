#include "Runtime/Gpu/GpuSlot.h"

#include "Runtime/Gpu/Chooser.h"
#include "Support/Arithmetic.h"
#include "Support/ThreadPool.h"

#include <algorithm>
#include <cstring>

namespace ingot::gpu {
namespace {

/// One thread copies a piece, and up to `mostSerialBytes` it is not worth waking more.
constexpr int64_t pieceBytes = 256 << 10;
constexpr int64_t mostSerialBytes = 2 << 20;
constexpr int64_t parallelChunkBytes = 8 << 20;

void copyOnHost(std::byte *to, const std::byte *from, int64_t bytes) {
  if (bytes <= mostSerialBytes) {
    std::memcpy(to, from, bytes);
    return;
  }
  parallelFor(ceilDiv(bytes, pieceBytes), [&](int64_t piece) {
    int64_t first = piece * pieceBytes;
    std::memcpy(to + first, from + first, std::min(pieceBytes, bytes - first));
  });
}

/// The memory that steps use in turn.
struct Needs {
  int64_t scratchBytes = 0;
  int64_t workspaceBytes = 0;
  int64_t statusBytes = 0;
};

Needs needsOf(const LoadedArtifact &loaded) {
  Needs needs;
  for (const LoadedCandidate &step : loaded.chosen) {
    needs.scratchBytes = std::max(needs.scratchBytes, step.candidate->scratchBytes);
    needs.workspaceBytes = std::max(needs.workspaceBytes, step.workspaceBytes());
  }
  for (const Artifact::Step &step : loaded.artifact->steps)
    if (!kernelOf(step).possibleError.empty())
      needs.statusBytes = sizeof(int32_t);
  return needs;
}

} // namespace

int64_t GpuSlot::bytesFor(const LoadedArtifact &loaded) {
  const Artifact &artifact = *loaded.artifact;
  auto [scratchBytes, workspaceBytes, statusBytes] = needsOf(loaded);
  int64_t bytes = checkedAdd(artifact.temporaryBytes, scratchBytes);
  for (const std::vector<Port> *ports : {&artifact.inputs, &artifact.outputs})
    for (const Port &port : *ports)
      bytes = checkedAdd(bytes, port.type.bytes());
  return checkedAdd(bytes, workspaceBytes + statusBytes);
}

GpuSlot::GpuSlot(Driver &driver, std::string device, std::shared_ptr<const LoadedArtifact> loaded,
                 FunctionRef<Buffer(int64_t)> allocate)
    : driver_(driver), device_(std::move(device)), loaded_(std::move(loaded)),
      artifact_(*loaded_->artifact), stream_(driver.makeStream()) {
  Needs needs = needsOf(*loaded_);
  temporaries_ = allocate(artifact_.temporaryBytes);
  scratch_ = allocate(needs.scratchBytes);
  workspace_ = allocate(needs.workspaceBytes);
  status_ = allocate(needs.statusBytes);
  if (needs.statusBytes != 0)
    hostStatus_ = driver.allocateOnHost(needs.statusBytes);
  for (const Port &input : artifact_.inputs)
    inputs_.push_back({allocate(input.type.bytes())});
  for (const Port &output : artifact_.outputs)
    outputs_.push_back({allocate(output.type.bytes())});

  for (int32_t number = 1; const Artifact::Step &step : artifact_.steps) {
    addresses_.push_back({{}, {scratch_.get()}, {workspace_.get()}, {status_.get()}, number++});
    for (Location location : step.arguments)
      addresses_.back().arguments.push_back(addressOf(location));
  }

  // What a library sets up in its first call on a stream cannot be recorded.
  for (size_t step = 0; step < addresses_.size(); ++step)
    if (const LoadedCandidate &chosen = loaded_->chosen[step]; chosen.candidate->library)
      withContext(describe(artifact_.steps[step]), [&] {
        stream_->call(*chosen.routine, *chosen.candidate->library, addresses_[step]);
      });
  stream_->finish();
  enqueueAll_ = stream_->record([this] {
    for (size_t step = 0; step < addresses_.size(); ++step)
      enqueue(step);
  });
}

Address GpuSlot::addressOf(Location location) const {
  auto [area, position] = location;
  if (area == Location::Area::Temporary)
    return {temporaries_.get(), position};
  if (area == Location::Area::Constant)
    return {loaded_->constants[position].get()};
  return {(area == Location::Area::Input ? inputs_ : outputs_)[position].buffer.get()};
}

void GpuSlot::enqueue(size_t step) {
  try {
    loaded_->chosen[step].enqueue(*stream_, addresses_[step]);
  } catch (const Error &error) {
    fail(error.code(), "{}: {}", describe(artifact_.steps[step]), error.what());
  }
}

std::byte *GpuSlot::stagingFor(const Tensor &tensor, Mirror &mirror) {
  if (driver_.copiesDirectly(tensor.data(), tensor.type().bytes()))
    return nullptr;
  if (!mirror.staging)
    mirror.staging = driver_.allocateOnHost(tensor.type().bytes());
  return mirror.staging.get();
}

void GpuSlot::upload(const Tensor &tensor, Mirror &mirror) {
  int64_t bytes = tensor.type().bytes();
  if (bytes == 0)
    return;
  Address to{mirror.buffer.get()};
  std::byte *staging = stagingFor(tensor, mirror);
  if (!staging)
    return stream_->upload(to, tensor.data(), bytes);
  // Each chunk travels while the next is staged.
  int64_t chunkBytes = bytes <= mostSerialBytes ? pieceBytes : parallelChunkBytes;
  for (int64_t first = 0; first < bytes; first += chunkBytes) {
    int64_t size = std::min(chunkBytes, bytes - first);
    copyOnHost(staging + first, tensor.data() + first, size);
    stream_->upload(to + first, staging + first, size);
  }
}

void GpuSlot::runTimed(std::vector<KernelTime> &times) {
  stream_->mark();
  for (size_t step = 0; step < addresses_.size(); ++step) {
    enqueue(step);
    stream_->mark();
  }
  std::vector<double> seconds = stream_->finish();

  // The device has its own clock. The last kernel has only just ended.
  auto start = std::chrono::steady_clock::now();
  times.resize(seconds.size());
  for (size_t index = seconds.size(); index-- > 0;) {
    const Artifact::Step &step = artifact_.steps[index];
    const Candidate &candidate = *loaded_->chosen[index].candidate;
    auto duration = std::chrono::duration_cast<std::chrono::nanoseconds>(
        std::chrono::duration<double>(seconds[index]));
    start -= duration;
    times[index] = {step.layer,
                    step.operators,
                    std::string(candidate.provider()),
                    step.operations,
                    start,
                    duration,
                    candidate.method,
                    step.operandKind,
                    step.bytes};
  }
}

int32_t GpuSlot::execute(const std::atomic<bool> &stops, ExecutionContext &context) {
  int32_t status = 0;
  if (hostStatus_) {
    std::memcpy(hostStatus_.get(), &status, sizeof(status));
    stream_->upload({status_.get()}, hostStatus_.get(), sizeof(status));
  }
  for (size_t index = 0; index < inputs_.size(); ++index)
    upload(context.inputs.at(artifact_.inputs[index].name), inputs_[index]);
  if (stops.load(std::memory_order_relaxed)) {
    stream_->finish();
    return 0;
  }

  if (context.recordKernelTimes)
    runTimed(context.kernelTimes);
  else
    enqueueAll_();

  std::vector<std::pair<Tensor *, const std::byte *>> staged;
  for (size_t index = 0; index < outputs_.size(); ++index) {
    Tensor &output = context.outputs.at(artifact_.outputs[index].name);
    if (output.size() == 0)
      continue;
    std::byte *staging = stagingFor(output, outputs_[index]);
    stream_->download(staging ? staging : output.data(), {outputs_[index].buffer.get()},
                      output.type().bytes());
    if (staging)
      staged.emplace_back(&output, staging);
  }
  if (hostStatus_)
    stream_->download(hostStatus_.get(), {status_.get()}, sizeof(status));
  stream_->finish();

  for (auto [output, staging] : staged)
    copyOnHost(output->data(), staging, output->type().bytes());
  if (hostStatus_)
    std::memcpy(&status, hostStatus_.get(), sizeof(status));
  return status;
}

void GpuSlot::runUntil(const std::atomic<bool> &stops, ExecutionContext &context) {
  context.kernelTimes.clear();
  int32_t status = withContext(
      device_, [&] { return finishingOnError(*stream_, [&] { return execute(stops, context); }); });
  if (status != 0) {
    const Artifact::Step &step = artifact_.steps.at(status - 1);
    fail(ErrorCode::InvalidArgument, "{}: {}", describe(step), kernelOf(step).possibleError);
  }
}

} // namespace ingot::gpu
