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

/// How a collective runs in host memory. An all-reduce works in place there, and the rows of an
/// exchange are adjacent.
struct Staging {
  struct Copy {
    size_t argument;
    int64_t onDevice, onHost, count;
  };

  Transfer collective;
  /// Where each argument starts.
  std::vector<int64_t> offsets;
  std::vector<Copy> downloads, uploads;
  int64_t bytes = 0;

  explicit Staging(Transfer original) : collective(std::move(original)) {
    if (collective.kind == Transfer::Kind::AllReduce)
      placeAllReduce();
    else
      placeExchange();
  }

private:
  void startArgument() { offsets.push_back(bytes = roundUp(bytes, cacheLineBytes)); }

  void append(std::vector<Copy> &copies, Transfer::Bytes run) {
    if (run.count != 0)
      copies.push_back({offsets.size() - 1, run.offset, bytes, run.count});
    bytes += run.count;
  }

  void placeAllReduce() {
    size_t parts = collective.types.size();
    for (const Type &type : collective.types) {
      startArgument();
      append(downloads, {0, type.bytes()});
    }
    for (size_t part = 0; part < parts; ++part)
      offsets.push_back(offsets[part]);
    uploads = downloads;
    for (Copy &copy : uploads)
      copy.argument += parts;
  }

  void placeExchange() {
    placeSide(downloads, collective.sent, collective.sentStride, &Transfer::rowsSentTo);
    placeSide(uploads, collective.received, collective.receivedStride, &Transfer::rowsReceivedFrom);
  }

  void placeSide(std::vector<Copy> &copies, std::vector<Transfer::Bytes> &runs, int64_t &stride,
                 decltype(&Transfer::rowsSentTo) rowsOf) {
    startArgument();
    if (stride == 0) {
      int64_t end = 0;
      for (auto [offset, count] : runs)
        end = std::max(end, offset + count);
      return append(copies, {0, end});
    }
    for (size_t position = 0; position < runs.size(); ++position) {
      int64_t start = bytes - offsets.back();
      for (Transfer::Bytes row : (collective.*rowsOf)(position))
        append(copies, row);
      runs[position].offset = start;
    }
    stride = 0;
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
  Staging staging(collective);
  std::vector<void *> pointers;
  pointers.reserve(staging.offsets.size());
  for (int64_t offset : staging.offsets)
    pointers.push_back(host + offset);

  for (auto [argument, onDevice, onHost, count] : staging.downloads)
    stream.download(host + onHost, arguments[argument] + onDevice, count);
  stream.wait();
  try {
    communicator_->run(staging.collective, pointers,
                       collective.inBackground ? Communicator::Lane::Background
                                               : Communicator::Lane::Foreground);
  } catch (const Error &error) {
    if (!collective.inBackground && thread_ && error.code() == ErrorCode::DeviceFailed)
      thread_->awaitDue(SIZE_MAX); // It may have been the background that gave up, and knows why.
    throw;
  }
  for (auto [argument, onDevice, onHost, count] : staging.uploads)
    stream.upload(arguments[argument] + onDevice, host + onHost, count);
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
