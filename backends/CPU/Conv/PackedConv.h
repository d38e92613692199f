#pragma once

#include "CPU/Conv/Tiling.h"
#include "CPU/CpuKernel.h"

namespace ingot::cpu {

/// How a library runs a convolution: for each block, one call for each chunk of output channels.
struct LibraryPlan {
  std::shared_ptr<const LibraryRoutine> routine;
  int64_t chunkChannels;
  int64_t scratchBytes = 0;
};

/// Winograd's method. To the blocks and the tiles, a "pixel" is a square of outputs and a "tap" is
/// one point of its transformed window.
struct WinogradPlan {
  Tiling tiling;
};

using ConvMethod = std::variant<Tiling, WinogradPlan, LibraryPlan>;

/// A convolution or a matmul whose kernel is chosen. Its operands are x and the packed weights.
struct PackedConv final : Op {
  ConvProblem problem;
  Blocks blocks;
  ConvMethod method;

  PackedConv(const Node &original, ConvProblem problem, Blocks blocks, ConvMethod method)
      : problem(std::move(problem)), blocks(std::move(blocks)), method(std::move(method)),
        original_(original.op), result_(original.result().type()),
        operations_(original.op->countOperations(original)) {}

  std::string_view kind() const override {
    return std::holds_alternative<WinogradPlan>(method) ? "WinogradConv" : original_->kind();
  }
  size_t operandCount() const override { return 2; }
  Types infer(const Types &) const override { return {result_}; }
  int64_t countOperations(const Node &) const override { return operations_; }

private:
  std::shared_ptr<const Op> original_;
  Type result_;
  int64_t operations_;
};

} // namespace ingot::cpu
