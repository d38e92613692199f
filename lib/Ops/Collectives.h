// The operators that the devices on one line of a mesh run together.
#pragma once

#include "Ops/Elementwise.h"

namespace ingot {

/// Its results depend on the other devices, so no pass may evaluate, repeat or reorder it.
struct Collective : Standalone {
  int64_t meshAxis = 0;
  /// Differs among a function's collectives, so that no device merges two that others keep apart.
  int64_t number = 0;

  /// Throws: there is no result on one device.
  void evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const final;
};

/// Each result combines that operand of all the devices, in their order.
struct AllReduce final : Collective {
  /// Add, Mul, Max or Min.
  Opcode combiner;
  int64_t parts;
  /// Set for a bucket: nothing needs its results until the other work is done.
  bool inBackground = false;

  explicit AllReduce(Opcode combiner = Opcode::Add, int64_t parts = 1)
      : combiner(combiner), parts(parts) {}
  std::string_view kind() const override;
  Attributes attributes() override {
    return {{"meshAxis", &meshAxis},
            {"number", &number},
            {"parts", &parts},
            {"inBackground", &inBackground}};
  }
  size_t operandCount() const override { return std::max<int64_t>(parts, 1); }
  Types infer(const Types &operands) const override;
};

/// Sends a run of the operand's elements to each device, itself included. The result is a vector of
/// the runs that arrive, in the devices' order. This is both an all-to-all and an all-gather.
struct Exchange final : Collective {
  /// One for each device.
  Shape starts, sent, received;

  // The rest is for a chunk of an all-to-all.
  int64_t chunk = 0;
  bool inBackground = false;
  /// Each run is so many equal rows. Their starts lie a stride apart, or if that is 0 they are
  /// adjacent.
  int64_t rows = 1, operandStride = 0, resultStride = 0;
  /// With a `resultStride`, where each run starts in the result. That has `rows` whole strides, and
  /// only a JoinChunks may use it.
  Shape landings;

  std::string_view kind() const override { return "Exchange"; }
  Attributes attributes() override {
    return {{"meshAxis", &meshAxis},
            {"number", &number},
            {"starts", &starts},
            {"sent", &sent},
            {"received", &received},
            {"chunk", &chunk},
            {"inBackground", &inBackground},
            {"rows", &rows},
            {"operandStride", &operandStride},
            {"resultStride", &resultStride},
            {"landings", &landings}};
  }
  size_t operandCount() const override { return 1; }
  Types infer(const Types &operands) const override;
};

/// What several exchanges have landed, each in the gaps that the others leave. They write into its
/// memory, so it costs nothing.
struct JoinChunks final : Standalone {
  int64_t parts;

  explicit JoinChunks(int64_t parts = 1) : parts(parts) {}
  std::string_view kind() const override { return "JoinChunks"; }
  Attributes attributes() override { return {{"parts", &parts}}; }
  size_t operandCount() const override { return std::max<int64_t>(parts, 1); }
  Types infer(const Types &operands) const override;
  /// Throws, as its operands' do.
  void evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const override;
};

} // namespace ingot
