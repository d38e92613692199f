#pragma once

#include "ResnetBench/Options.h"

namespace ingot {

/// One input shape, and the network that is compiled for it.
struct Bin {
  std::string network;
  Shape shape;
  /// The batches that its requests take in turn.
  std::vector<Tensor> inputs;
  int64_t operations = 0;
  std::vector<Port> outputs;
};

/// What is run, whichever backend runs it.
struct Workload {
  explicit Workload(const BenchOptions &options);

  int64_t batchSize() const { return bins[0].shape[0]; }
  /// The bin of request `number`, and which of its inputs. Requests go round the bins.
  std::pair<size_t, size_t> sourceOf(int64_t number) const;
  void fill(ExecutionContext &context, int64_t number) const;
  Module moduleFor(const Bin &bin) const;
  /// The options' context, with the stem kept in floating point, and with a profile of the first
  /// bin's inputs if it needs one and has none.
  CompilationContext calibratedContext() const;

  const BenchOptions &options;
  Model model;
  std::string inputName;
  std::vector<Bin> bins;

private:
  std::vector<Tensor> readBatches(const Shape &shape) const;

  /// It holds no network. Its tensors reach a GPU without a copy on the host.
  HostManager allocator_;
};

} // namespace ingot
