#pragma once

#include "Runtime/Device.h"

#include <mutex>

namespace ingot {

/// What a network sees of a request.
struct Job {
  ExecutionContext *context = nullptr;
  std::optional<Error> error;
};

/// A compiled function, loaded on one or more devices.
struct Network {
  struct Slot {
    size_t device;
    /// One for each of the batch sizes. They take turns.
    std::vector<std::unique_ptr<ExecutionSlot>> executions;
  };

  /// The whole function, or one part of a split one.
  struct Stage {
    Signature signature;
    /// In order of preference: each device's first slot comes before any device's second.
    std::vector<Slot> slots;
    /// The stages that read its results, and how many it reads from. They come later and earlier.
    std::vector<size_t> successors;
    size_t predecessors = 0;
  };

  /// The tensors of one run that belong to no request and no slot.
  struct Frame {
    /// For each stage, with its cut tensors; or for each batch size, with the stacked ones.
    std::vector<ExecutionContext> contexts;
    /// For the request, which stages that run side by side share.
    std::mutex mutex;
  };

  std::string name;
  Signature signature;
  std::vector<Stage> stages;
  /// As many as there can be runs at once.
  std::vector<std::unique_ptr<Frame>> frames;
  /// They ascend from 1. A split network has only that.
  std::vector<size_t> batchSizes = {1};
  std::chrono::microseconds batchWait{};

  /// Whether one call of `run` serves one request.
  bool isSimple() const { return stages.size() == 1 && batchSizes.size() == 1; }

  /// Throws unless `context` has every input, and only tensors of the right names and types.
  void check(const ExecutionContext &context) const;

  /// Runs a stage for checked requests, as many as one of the batch sizes. The caller has the slot
  /// and the frame to itself. Throws if all fail, and notes the error of one that fails alone.
  void run(size_t stage, size_t slot, size_t frame, std::span<Job *const> jobs,
           const std::atomic<bool> &stops) const;
};

} // namespace ingot
