// The two families of operators, and the checks that their type inference shares.
#pragma once

#include "IR/Graph.h"
#include "ingot/Builder.h"

namespace ingot {

/// One of the few operators that backends implement.
struct Primitive : Op {
  /// The reference: plain loops that define what every backend must compute. `results` are
  /// allocated, and may hold anything.
  virtual void evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const = 0;
};

/// A primitive that runs as a kernel of its own, with nothing fused into it.
struct Standalone : Primitive {};

/// An operator that is defined by other operators.
struct Composite : Op {
  virtual Values decompose(Builder &b, const Values &operands) const = 0;

  /// Finds the types by trying the decomposition.
  Types infer(const Types &operands) const override;
};

/// Of all the nodes of `function`.
int64_t countOperations(const Function &function);

void requireFloat(const Type &type);

/// `axis` counted from the front.
size_t resolveAxis(int64_t axis, size_t rank);

} // namespace ingot
