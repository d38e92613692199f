#include "Runtime/Gpu/Transfers.h"

#include "Runtime/Gpu/Chooser.h"
#include "Support/Arithmetic.h"
#include "Support/Memory.h"

#include <algorithm>

namespace ingot::gpu {
namespace {

std::vector<const Transfer *> collectivesOf(const StatefulNetwork &network) {
  std::vector<const Transfer *> collectives;
  for (const auto &artifact : network.artifacts)
    for (const Artifact::Step &step : artifact->steps)
      if (const Transfer *transfer = transferOf(step); transfer && transfer->isCollective())
        collectives.push_back(transfer);
  return collectives;
}

/// Where a collective's arguments lie in host memory. An all-reduce works in place there.
struct Staging {
  std::vector<Transfer::Bytes> arguments;
  int64_t bytes = 0;

  explicit Staging(const Transfer &collective) {
    for (const Type &type : collective.types)
      append(type.bytes());
    if (collective.kind == Transfer::Kind::AllReduce) {
      std::vector<Transfer::Bytes> operands = arguments;
      arguments.insert(arguments.end(), operands.begin(), operands.end());
      return;
    }
    int64_t end = 0;
    for (auto [offset, count] : collective.received)
      end = std::max(end, offset + count);
    append(end);
  }

private:
  void append(int64_t count) {
    arguments.push_back({bytes, count});
    bytes += roundUp(count, cacheLineBytes);
  }
};

} // namespace

Transfers::Transfers(Driver &driver, Stream &kernels, const StatefulNetwork &network)
    : kernels_(kernels), communicator_(network.communicator), background_(driver.makeStream()) {
  if (network.swapBytes != 0)
    swapped_ = driver.allocateOnHost(network.swapBytes);
  std::vector<const Transfer *> collectives = collectivesOf(network);
  if (collectives.empty())
    return;
  if (!communicator_)
    fail(ErrorCode::InvalidArgument, "the network has collectives, and no communicator");
  if (network.isMeshAllCuda)
    nccl_ = Nccl::connect(*communicator_, driver.info(), kernels, collectives);
  if (nccl_)
    return;

  thread_.emplace();
  std::array<int64_t, 2> bytes{};
  for (const Transfer *collective : collectives) {
    int64_t &most = bytes[collective->inBackground ? 1 : 0];
    most = std::max(most, Staging(*collective).bytes);
  }
  staging_ = {driver.allocateOnHost(bytes[0]), driver.allocateOnHost(bytes[1])};
}

void Transfers::communicate(const Transfer &collective, std::span<const Address> arguments,
                            Stream &stream) {
  std::byte *host = staging_[collective.inBackground ? 1 : 0].get();
  std::vector<Transfer::Bytes> places = Staging(collective).arguments;
  std::vector<void *> pointers;
  pointers.reserve(places.size());
  for (const Transfer::Bytes &place : places)
    pointers.push_back(host + place.offset);

  size_t operands = collective.types.size();
  for (size_t index = 0; index < operands; ++index)
    if (auto [offset, count] = places[index]; count != 0)
      stream.download(host + offset, arguments[index], count);
  stream.wait();
  communicator_->run(collective, pointers,
                     collective.inBackground ? Communicator::Lane::Background
                                             : Communicator::Lane::Foreground);
  for (size_t index = operands; index < places.size(); ++index)
    if (auto [offset, count] = places[index]; count != 0)
      stream.upload(arguments[index], host + offset, count);
}

void Transfers::carryOut(const Transfer &transfer, std::span<const Address> arguments,
                         Stream &stream) {
  if (transfer.isCollective())
    return nccl_ ? nccl_->enqueue(stream, transfer, arguments)
                 : communicate(transfer, arguments, stream);
  int64_t bytes = transfer.types[0].bytes();
  if (bytes == 0)
    return;
  if (transfer.kind == Transfer::Kind::SwapOut)
    stream.download(swapped_.get() + transfer.swapOffset, arguments[0], bytes);
  else if (transfer.kind == Transfer::Kind::SwapIn)
    stream.upload(arguments[0], swapped_.get() + transfer.swapOffset, bytes);
  else if (arguments[0] != arguments[1])
    stream.copy(arguments[1], arguments[0], bytes);
}

void Transfers::start(const Transfer &transfer, std::span<const Address> arguments, size_t step) {
  if (!transfer.inBackground) {
    if (nccl_ && transfer.isCollective())
      joinThrough(std::mem_fn(&Running::isCollective));
    return carryOut(transfer, arguments, kernels_);
  }

  Running running{step + transfer.stepsAlongside + 1, transfer.isCollective()};
  auto work = [this, &transfer, arguments, isReady = kernels_.signal()] {
    background_->waitFor(isReady);
    carryOut(transfer, arguments, *background_);
  };
  if (thread_) {
    thread_->post(running.due, [this, work] {
      try {
        work();
        background_->wait();
      } catch (...) {
        communicator_->giveUp(); // The kernels' thread may be waiting for a device that waits here.
        throw;
      }
    });
  } else {
    work();
    running.ended = background_->signal();
  }
  running_.push_back(std::move(running));
}

void Transfers::joinThrough(FunctionRef<bool(const Running &)> isDue) {
  auto last = std::find_if(running_.rbegin(), running_.rend(), isDue);
  if (last == running_.rend())
    return;
  if (last->ended) {
    kernels_.waitFor(last->ended);
  } else {
    kernels_.flush();
    thread_->awaitDue(last->due);
  }
  running_.erase(running_.begin(), last.base());
}

void Transfers::join(size_t step) {
  joinThrough([&](const Running &running) { return running.due <= step; });
}

void Transfers::abandon() noexcept {
  if (communicator_)
    communicator_->giveUp();
  nccl_.reset();
  thread_.reset();
  running_.clear();
  background_.reset();
}

} // namespace ingot::gpu
