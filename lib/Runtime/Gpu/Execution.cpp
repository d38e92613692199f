#include "Runtime/Gpu/Execution.h"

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
constexpr int64_t statusBytes = sizeof(int32_t);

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

bool canFail(const Artifact &artifact) {
  return std::ranges::any_of(artifact.steps, [](const Artifact::Step &step) {
    return !transferOf(step) && !kernelOf(step).possibleError.empty();
  });
}

} // namespace

void WorkingMemory::Sizes::include(const LoadedArtifact &loaded) {
  temporaries = std::max(temporaries, loaded.artifact->temporaryBytes);
  for (const LoadedCandidate &step : loaded.chosen) {
    scratch = std::max(scratch, step.candidate ? step.candidate->scratchBytes : 0);
    workspace = std::max(workspace, step.workspaceBytes());
  }
  if (canFail(*loaded.artifact))
    status = statusBytes;
}

int64_t WorkingMemory::Sizes::total() const {
  return checkedAdd(checkedAdd(temporaries, scratch), workspace + status);
}

Execution::Execution(Driver &driver, Stream &stream, std::shared_ptr<const LoadedArtifact> loaded,
                     WorkingMemory memory, PlaceFor placeFor)
    : driver_(driver), stream_(stream), loaded_(std::move(loaded)), memory_(std::move(memory)) {
  if (canFail(artifact()))
    hostStatus_ = driver.allocateOnHost(statusBytes);
  for (const Port &input : artifact().inputs)
    inputs_.push_back({&input, placeFor(input, Location::Area::Input)});
  for (const Port &output : artifact().outputs)
    outputs_.push_back({&output, placeFor(output, Location::Area::Output)});

  for (int32_t number = 1; const Artifact::Step &step : artifact().steps) {
    addresses_.push_back(
        {{}, {memory_.scratch.get()}, {memory_.workspace.get()}, {memory_.status.get()}, number++});
    for (Location location : step.arguments)
      addresses_.back().arguments.push_back(addressOf(location));
  }

  // What a library sets up in its first call on a stream cannot be recorded.
  finishingOnError(stream_, [&] {
    for (size_t step = 0; step < addresses_.size(); ++step)
      if (const LoadedCandidate &chosen = loaded_->chosen[step]; chosen.routine)
        withContext(describe(artifact().steps[step]), [&] {
          stream_.call(*chosen.routine, chosen.candidate->library.value(), addresses_[step]);
        });
  });
  stream_.finish();
}

Address Execution::addressOf(Location location) const {
  auto [area, position] = location;
  if (area == Location::Area::Temporary)
    return {memory_.temporaries.get(), position};
  if (area == Location::Area::Constant)
    return {loaded_->constants[position].get()};
  return {(area == Location::Area::Input ? inputs_ : outputs_)[position].place.buffer.get()};
}

std::byte *Execution::stagingFor(const Tensor &tensor, Mirror &mirror) {
  if (driver_.copiesDirectly(tensor.data(), tensor.type().bytes()))
    return nullptr;
  if (!mirror.staging)
    mirror.staging = driver_.allocateOnHost(tensor.type().bytes());
  return mirror.staging.get();
}

void Execution::upload(const Tensor &tensor, Mirror &mirror) {
  int64_t bytes = tensor.type().bytes();
  Address to{mirror.place.buffer.get()};
  std::byte *staging = stagingFor(tensor, mirror);
  if (!staging)
    return stream_.upload(to, tensor.data(), bytes);
  // Each chunk travels while the next is staged.
  int64_t chunkBytes = bytes <= mostSerialBytes ? pieceBytes : parallelChunkBytes;
  for (int64_t first = 0; first < bytes; first += chunkBytes) {
    int64_t size = std::min(chunkBytes, bytes - first);
    copyOnHost(staging + first, tensor.data() + first, size);
    stream_.upload(to + first, staging + first, size);
  }
}

void Execution::start(const ExecutionContext &context) {
  if (hostStatus_) {
    std::memset(hostStatus_.get(), 0, statusBytes);
    stream_.upload({memory_.status.get()}, hostStatus_.get(), statusBytes);
  }
  for (Mirror &input : inputs_)
    if (input.isCopied())
      upload(context.inputs.at(input.port->name), input);
  for (Mirror &output : outputs_)
    if (output.isCopied())
      stagingFor(context.outputs.at(output.port->name), output);
}

void Execution::enqueueKernel(size_t step) {
  try {
    loaded_->chosen[step].enqueue(stream_, addresses_[step]);
  } catch (const Error &error) {
    fail(error.code(), "{}: {}", describe(artifact().steps[step]), error.what());
  }
}

void Execution::fetch(ExecutionContext &context) {
  for (Mirror &mirror : outputs_) {
    if (!mirror.isCopied())
      continue;
    Tensor &output = context.outputs.at(mirror.port->name);
    std::byte *staging = stagingFor(output, mirror);
    stream_.download(staging ? staging : output.data(), {mirror.place.buffer.get()},
                     output.type().bytes());
  }
  if (hostStatus_)
    stream_.download(hostStatus_.get(), {memory_.status.get()}, statusBytes);
}

std::vector<KernelTime> Execution::kernelTimes(std::span<const double> seconds) const {
  // The device has its own clock. The last kernel has only just ended.
  auto start = std::chrono::steady_clock::now();
  std::vector<KernelTime> times(seconds.size());
  for (size_t index = seconds.size(); index-- > 0;) {
    const Artifact::Step &step = artifact().steps[index];
    const Candidate *candidate = loaded_->chosen[index].candidate;
    auto duration = std::chrono::duration_cast<std::chrono::nanoseconds>(
        std::chrono::duration<double>(seconds[index]));
    start -= duration;
    times[index] = {step.layer,
                    step.operators,
                    std::string(candidate ? candidate->provider() : step.kernel->provider()),
                    step.operations,
                    start,
                    duration,
                    candidate ? candidate->method : std::string(step.kernel->method()),
                    step.operandKind,
                    step.bytes};
  }
  return times;
}

void Execution::conclude(ExecutionContext &context, std::span<const double> seconds) {
  context.kernelTimes = kernelTimes(seconds);
  for (Mirror &mirror : outputs_) {
    if (!mirror.isCopied())
      continue;
    Tensor &output = context.outputs.at(mirror.port->name);
    if (const std::byte *staging = stagingFor(output, mirror))
      copyOnHost(output.data(), staging, output.type().bytes());
  }
}

void Execution::raiseKernelError() const {
  int32_t status = 0;
  if (hostStatus_)
    std::memcpy(&status, hostStatus_.get(), statusBytes);
  if (status != 0) {
    const Artifact::Step &step = artifact().steps.at(status - 1);
    fail(ErrorCode::InvalidArgument, "{}: {}", describe(step), kernelOf(step).possibleError);
  }
}

} // namespace ingot::gpu
