// The loop IR: what a fused group computes, with no word on order, vectors or threads.
#pragma once

#include "Lowering/Fusion.h"
#include "Ops/Elementwise.h"
#include "Tensor/Indexing.h"

namespace ingot {

/// offset + the sum, over the loop axes, of stride times position.
struct Affine {
  int64_t offset = 0;
  Index strides;

  bool operator==(const Affine &) const = default;
};

/// Holds where 0 <= position < extent.
struct Bound {
  Affine position;
  int64_t extent;

  bool operator==(const Bound &) const = default;
};

/// One step of a scalar computation. It refers to earlier terms by their index.
struct Term {
  struct Literal {
    double value;
  };
  /// An element of a kernel's argument. Where a bound fails, it may be any value.
  struct Load {
    size_t argument;
    Affine address;
    std::vector<Bound> bounds;
  };
  /// What the reduction, or the anchor's own generator, has found for this position.
  struct Accumulator {};
  struct Apply {
    Opcode opcode;
    std::vector<size_t> operands;
  };
  /// `operand` where all bounds hold, and `fill` elsewhere.
  struct Guard {
    std::vector<Bound> bounds;
    size_t operand;
    double fill;
  };

  ElemKind kind;
  std::variant<Literal, Load, Accumulator, Apply, Guard> form;
};

/// Its value is that of its last term.
using Expression = std::vector<Term>;

/// Whether neighbours along `axis` load elements that are neither the same nor next to each other.
bool gathersAlong(std::span<const Term> terms, size_t axis);

/// For a bound that is known to hold.
void dropBound(Expression &expression, const Bound &bound);

/// Small whole numbers, like the zero of a ReLU, belong to a kernel's structure. Other scalars,
/// like scales, are loaded, so that layers which differ only in them share their code.
std::optional<double> asLiteral(Value value);

/// Stores `result` at each position of the parallel axes.
struct LoopNest {
  struct Reduction {
    Opcode combiner;
    Expression element;
  };

  /// The parallel axes, then those of the reduction.
  Shape extents;
  size_t parallelRank = 0;
  std::optional<Reduction> reduction;
  Expression result;
  size_t resultArgument = 0;
  /// Unset for row-major order. Its last parallel axis has the stride 1, until axes are merged.
  std::optional<Affine> resultAddress;

  /// Each is added up over all axes but the last, into an argument of [sumParts, columns]. In an
  /// `element`, the accumulator stands for the stored result. With sums there may be no result.
  struct Sum {
    Expression element;
    size_t argument;
  };
  std::vector<Sum> sums;
  int64_t sumParts = 0;

  std::vector<Affine *> affines();
  /// Merges neighbours among the axes from `begin` up to `end`, which are all parallel or all
  /// reduced, where no address or bound tells them apart.
  void coalesce(size_t begin, size_t end);
  /// Adds an axis of extent 1.
  void insertAxis(size_t position, bool isParallel);
};

/// For a group whose anchor has its own generator, the nest is only the epilogue.
LoopNest lowerToLoops(const Group &group);

} // namespace ingot
