#pragma once

#include "GPU/Target.h"
#include "Lowering/ConvProblem.h"
#include "Lowering/Fusion.h"

namespace ingot::gpu {

/// A convolution or a matmul, with its operands laid out for all of its candidates: x as [images,
/// spatial..., channels], and the weights as [outputs, taps, inputs of a group]. Where each image
/// has its own weights, they follow each other.
struct GpuConv final : Op {
  ConvProblem problem;

  GpuConv(const Node &original, ConvProblem problem)
      : problem(std::move(problem)), original_(original.op), result_(original.result().type()),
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

/// A group whose anchor is a GpuConv, as its generators see it.
struct ConvStep {
  const Target &target;
  const Group &group;
  /// The step's.
  std::span<const Type> arguments;
  /// The product that the methods below describe.
  const Node *conv = group.anchor;

  const ConvProblem &problem() const { return conv->as<GpuConv>()->problem; }
  size_t x() const { return group.argumentFor(conv->operands[0]); }
  size_t weights() const { return group.argumentFor(conv->operands[1]); }

  /// The step for each of its products: one, or a pair. They have the epilogue's accumulators in
  /// this order, and the same kind and results.
  std::vector<ConvStep> products() const {
    std::vector<ConvStep> steps;
    for (const Group::Member &member : group.members)
      if (member.node->as<GpuConv>())
        steps.push_back({target, group, arguments, member.node});
    return steps;
  }
};

} // namespace ingot::gpu
