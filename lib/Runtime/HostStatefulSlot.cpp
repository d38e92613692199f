#include "Runtime/HostStatefulSlot.h"

#include "Support/Arithmetic.h"
#include "Support/Memory.h"
#include "Support/ThreadPool.h"
#include "Tensor/Kinds.h"

#include <algorithm>
#include <utility>

namespace ingot {
namespace {

int64_t footprintOf(const Port &variable) { return roundUp(variable.type.bytes(), cacheLineBytes); }

int64_t variableBytes(const StatefulNetwork &network) {
  int64_t bytes = 0;
  for (const Port &variable : network.variables)
    bytes = checkedAdd(bytes, footprintOf(variable));
  return bytes;
}

const Transfer *transferOf(const Artifact::Step &step) {
  return dynamic_cast<const Transfer *>(step.kernel.get());
}

bool runsInBackground(const Artifact::Step &step) {
  return transferOf(step) && transferOf(step)->inBackground;
}

} // namespace

int64_t HostStatefulSlot::areaBytes(const StatefulNetwork &network) {
  int64_t temporaryBytes = 0;
  for (const auto &artifact : network.artifacts)
    temporaryBytes = std::max(temporaryBytes, artifact->temporaryBytes);
  return checkedAdd(variableBytes(network), temporaryBytes);
}

HostStatefulSlot::HostStatefulSlot(StatefulNetwork network, Memory memory)
    : network_(std::move(network)), memory_(std::move(memory)) {
  if (memory_.residentBytes)
    pager_.emplace(areaBytes(network_), variableBytes(network_), *memory_.residentBytes);
  if (network_.swapBytes > 0)
    swapFile_.emplace(network_.swapBytes, "swapping");

  std::byte *next = pager_ ? pager_->data() : memory_.area.get();
  for (const Port &variable : network_.variables) {
    variables_.try_emplace(variable.name, variable.type, next);
    next += footprintOf(variable);
  }
  temporaries_ = next;
  for (size_t artifact = 0; artifact < network_.artifacts.size(); ++artifact) {
    steps_.emplace_back(*network_.artifacts[artifact], temporaries_, variables_);
    if (pager_)
      describeToPager(artifact);
  }
}

void HostStatefulSlot::describeToPager(size_t artifact) {
  const Artifact &described = *network_.artifacts[artifact];
  std::vector<Pager::Use> uses;
  for (const auto &[location, bytes, steps] : network_.uses.at(artifact)) {
    if (location.area == Location::Area::Temporary) {
      uses.push_back({temporaries_ - pager_->data() + location.position, bytes, steps});
    } else if (location.area != Location::Area::Constant) {
      const auto &ports =
          location.area == Location::Area::Input ? described.inputs : described.outputs;
      if (auto variable = variables_.find(ports[location.position].name);
          variable != variables_.end())
        uses.push_back({variable->second.data() - pager_->data(), bytes, steps});
    }
  }
  pager_->addSequence(described.steps.size(), uses);
}

Tensor &HostStatefulSlot::variableNamed(const std::string &name) {
  auto variable = variables_.find(name);
  if (variable == variables_.end())
    fail(ErrorCode::InvalidArgument, "there is no variable {}", quote(name));
  return variable->second;
}

void HostStatefulSlot::write(const std::string &variable, const Tensor &value) {
  Tensor &held = variableNamed(variable);
  if (value.type() != held.type())
    fail(ErrorCode::InvalidArgument, "the variable {} is {}, not {}", quote(variable), held.type(),
         value.type());
  copyBetweenRuns(value, held);
}

Tensor HostStatefulSlot::read(const std::string &variable) {
  const Tensor &held = variableNamed(variable);
  Tensor value(held.type());
  copyBetweenRuns(held, value);
  return value;
}

void HostStatefulSlot::copyBetweenRuns(const Tensor &from, Tensor &to) {
  constexpr int64_t pieceBytes = 2 << 20;
  if (pager_)
    pager_->releaseAll();
  for (int64_t done = 0; done < from.type().bytes(); done += pieceBytes) {
    std::copy_n(from.data() + done, std::min(pieceBytes, from.type().bytes() - done),
                to.data() + done);
    if (pager_)
      pager_->releaseAll();
  }
}

void HostStatefulSlot::run(size_t artifact, ExecutionContext &context) {
  // What the compiler and the first values have left goes before the temporaries are touched.
  if (!std::exchange(hasRun_, true))
    trimHeap();

  std::optional<BackgroundQueue> background;
  try {
    if (std::ranges::any_of(network_.artifacts.at(artifact)->steps, runsInBackground))
      background.emplace();
    runSteps(artifact, context, background ? &*background : nullptr);
  } catch (...) {
    giveUp(); // The job in the background may be waiting for the others.
    if (background && currentError().code() == ErrorCode::Cancelled)
      background->awaitDue(SIZE_MAX); // It may have been the one that gave up, and knows why.
    throw;
  }
}

void HostStatefulSlot::runSteps(size_t artifact, ExecutionContext &context,
                                BackgroundQueue *background) {
  std::shared_ptr<ThreadPool> pool =
      network_.pool ? network_.pool : ThreadPool::global(memory_.node);
  ThreadPool::Visit visit(*pool);
  BoundSteps &steps = steps_[artifact];
  steps.bind(context);
  // A transfer's time is what it keeps the steps waiting.
  size_t lastPosted = 0;
  auto awaitDue = [&](size_t step) {
    auto start = std::chrono::steady_clock::now();
    background->awaitDue(step);
    if (lastPosted < context.kernelTimes.size())
      context.kernelTimes[lastPosted].duration += std::chrono::steady_clock::now() - start;
  };

  for (size_t step = 0; step < steps.size(); ++step) {
    if (pager_)
      pager_->prepare(artifact, step);
    const Transfer *transfer = transferOf(network_.artifacts[artifact]->steps[step]);
    if (!transfer) {
      steps.runKernel(step, context, *pool);
    } else if (!transfer->inBackground) {
      steps.time(step, context, [&] { runTransfer(steps, step, *transfer); });
    } else {
      lastPosted = step;
      // The pager knows only of one step at a time.
      size_t due = step + 1 + (pager_ ? 0 : transfer->stepsAlongside);
      steps.time(step, context, [&] {
        background->post(std::min(due, steps.size()),
                         [this, &steps, step, transfer] { runTransfer(steps, step, *transfer); });
      });
    }
    if (background)
      awaitDue(step + 1);
  }
}

void HostStatefulSlot::runTransfer(const BoundSteps &steps, size_t step,
                                   const Transfer &transfer) const {
  try {
    steps.perform(step, [&](std::span<void *const> arguments) { carryOut(transfer, arguments); });
  } catch (...) {
    giveUp();
    throw;
  }
}

void HostStatefulSlot::carryOut(const Transfer &transfer, std::span<void *const> arguments) const {
  std::span<std::byte> first(static_cast<std::byte *>(arguments[0]), transfer.types[0].bytes());
  switch (transfer.kind) {
  case Transfer::Kind::AllReduce:
  case Transfer::Kind::Exchange:
    if (!network_.communicator)
      fail(ErrorCode::InvalidArgument, "a collective needs a mesh of devices");
    network_.communicator->run(transfer, arguments,
                               transfer.inBackground ? Communicator::Lane::Background
                                                     : Communicator::Lane::Foreground);
    break;
  case Transfer::Kind::Copy:
    std::ranges::copy(first, static_cast<std::byte *>(arguments[1]));
    break;
  case Transfer::Kind::SwapOut:
    swapFile_->write(transfer.swapOffset, first);
    break;
  case Transfer::Kind::SwapIn:
    swapFile_->read(transfer.swapOffset, first);
    break;
  }
}

void HostStatefulSlot::giveUp() const {
  if (network_.communicator)
    network_.communicator->giveUp();
}

int64_t HostStatefulSlot::peakBytes() const {
  return memory_.constantBytes + (pager_ ? pager_->peakBytes() : areaBytes(network_));
}

} // namespace ingot
