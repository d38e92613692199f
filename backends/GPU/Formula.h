// Writes the loop IR's expressions, for a few neighbouring positions at a time.
#pragma once

#include "GPU/Writer.h"
#include "Lowering/LoopNest.h"

namespace ingot::gpu {

/// One scalar for each position, in the kind's arithmetic type: f16 and bf16 are floats.
using Lanes = std::vector<Text>;

/// `lanes` neighbours along `axis`. That coordinate is a multiple of `lanes`, a power of two.
struct Positions {
  /// Names or numbers, of type `Index`. All lie inside the nest.
  std::vector<Text> coordinates;
  size_t axis = 0;
  int lanes = 1;

  Text at(const Affine &affine, int lane = 0) const;
};

/// The coordinates of element number `flat` in row-major order.
std::vector<Text> unflatten(Writer &k, const Text &flat, std::span<const int64_t> extents);

/// An expression at some positions. Loads take up to 16 bytes at once, where they are aligned.
class Formula {
public:
  Formula(Writer &k, const Expression &expression, Positions positions);

  /// Writes the chosen loads now, so that they are under way long before `evaluate` needs them.
  /// They stay packed until then, as they are in memory.
  void loadEarly(FunctionRef<bool(const Term::Load &)> isChosen);
  /// Takes over the early loads of `other`, where they read what this formula would.
  void shareLoads(const Formula &other);

  Lanes evaluate(const Lanes &accumulator = {});
  /// Evaluates `nest.result`, which is the expression, and stores it where `condition` holds.
  void store(const LoopNest &nest, const Lanes &accumulator = {}, const Text &condition = {});

private:
  Writer &k_;
  const Expression &expression_;
  Positions positions_;
  /// By term, the variables that hold an early load.
  std::map<size_t, std::vector<Text>> loaded_;
};

} // namespace ingot::gpu
