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

/// A convolution or a matmul whose kernel is chosen. Its operands are x and the packed weights.
struct PackedConv final : Op {
  ConvProblem problem;
  Blocks blocks;
  std::variant<Tiling, LibraryPlan> method;

  PackedConv(const Node &original, Blocks blocks, std::variant<Tiling, LibraryPlan> method)
      : problem(ConvProblem::of(original)), blocks(std::move(blocks)), method(std::move(method)),
        original_(original.op), result_(original.result().type()),
        operations_(original.op->countOperations(original)) {}

  std::string_view kind() const override { return original_->kind(); }
  size_t operandCount() const override { return 2; }
  Types infer(const Types &) const override { return {result_}; }
  int64_t countOperations(const Node &) const override { return operations_; }

private:
  std::shared_ptr<const Op> original_;
  Type result_;
  int64_t operations_;
};

} // namespace ingot::cpu
