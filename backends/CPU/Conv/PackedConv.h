#pragma once

#include "CPU/Conv/Blocks.h"
#include "CPU/OwnKernel.h"

#include <functional>

namespace ingot::cpu {

/// A convolution or a matmul whose kernel is chosen. Its operands are x, the packed weights, and
/// whatever else its method has prepared.
struct PackedConv final : OwnKernel {
  /// Emits the kernel of a group with this anchor: staging, sums and epilogue. What it gives as
  /// the method follows the candidate's name.
  using Generator = std::function<Launch(Emitter &, const Group &)>;

  ConvProblem problem;
  Blocks blocks;
  /// The name and the estimate of the candidate that it came from.
  std::string method;
  double cycles = 0;
  /// The parts of the column sums that its epilogue can keep, or 0.
  int64_t sumParts = 0;

  PackedConv(const Node &original, ConvProblem problem, Blocks blocks, Generator generate,
             size_t operands)
      : problem(std::move(problem)), blocks(std::move(blocks)), generate_(std::move(generate)),
        original_(original.op), result_(original.result().type()),
        operations_(original.op->countOperations(original)), operands_(operands) {}

  std::string_view kind() const override { return original_->kind(); }
  size_t operandCount() const override { return operands_; }
  Types infer(const Types &) const override { return {result_}; }
  int64_t countOperations(const Node &) const override { return operations_; }
  Launch generate(Emitter &k, const Group &group) const override {
    Launch launch = generate_(k, group);
    launch.method.insert(0, method);
    return launch;
  }
  /// For a kernel that leaves some of the original's work to the nodes behind it.
  void setResult(Type type) { result_ = std::move(type); }

private:
  Generator generate_;
  std::shared_ptr<const Op> original_;
  Type result_;
  int64_t operations_;
  size_t operands_;
};

/// The address of one of the operands of the group's anchor.
inline Pointer anchorOperand(Emitter &k, const Group &group, size_t index) {
  return k.argument(group.argumentFor(group.anchor->operands[index]));
}

} // namespace ingot::cpu
