// Whose code computes the sums of a convolution or a matmul. Staging and the epilogue are always
// generated, so every provider takes the same layouts, fuses the same nodes and uses Ingot's
// threads.
#pragma once

#include "CPU/Conv/PackedConv.h"

namespace ingot::cpu {

/// A Conv or a MatMul node that needs a kernel, with its operands in the graph being built.
struct Layer {
  const Node &node;
  ConvProblem problem;
  const Target &target;
  Builder &b;
  Value x;
  Value weights;

  /// The canonical weights' elements, as f32 or i8. Only if the weights are constant.
  Tensor constantWeights() const;
  /// Appends the PackedConv.
  Value run(const Blocks &blocks, const ConvMethod &method, Value packedWeights) const;
};

/// Why a provider does not take a layer.
struct Declined {
  std::string reason;
};
using Offer = std::variant<Value, Declined>;
using Provider = Offer (*)(const Layer &);

/// Takes every layer.
Offer generatedProvider(const Layer &layer);
/// These take a layer only if their result is exact on this processor.
Offer oneDnnProvider(const Layer &layer);
Offer xsmmProvider(const Layer &layer);

/// Replaces each Conv and MatMul by a PackedConv, and the nodes that pack its weights.
Function chooseProviders(const Function &function, const Target &target, CpuKernels choice);

} // namespace ingot::cpu
