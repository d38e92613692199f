// Writes the loop IR's expressions, for a few neighbouring positions at a time.
#pragma once

#include "GPU/Packing.h"
#include "Lowering/LoopNest.h"

namespace ingot::gpu {

/// `lanes` neighbours along `axis`. That coordinate is a multiple of `lanes`, a power of two.
struct Positions {
  /// Names or numbers, of type `Index`. All lie inside the nest.
  std::vector<Text> coordinates;
  size_t axis = 0;
  int lanes = 1;

  Text at(const Affine &affine, int lane = 0) const;
  /// The most lanes, a power of two, that one aligned access to `address` can serve.
  int alignedLanes(const Affine &address) const;
  /// Whether each bound holds in all lanes or in none.
  bool agreeOn(const std::vector<Bound> &bounds) const;
  /// Empty if there are no bounds that could fail.
  Text holds(const std::vector<Bound> &bounds, int lane = 0) const;
};

inline bool isAccumulator(const Term &term) {
  return std::holds_alternative<Term::Accumulator>(term.form);
}

/// The coordinates of element number `flat` in row-major order.
std::vector<Text> unflatten(Writer &k, const Text &flat, std::span<const int64_t> extents);

/// `nest.resultAddress`, or row-major order.
Affine resultAddressOf(const LoopNest &nest);

/// An expression at some positions. Loads take up to 16 bytes at once, where they are aligned.
class Formula {
public:
  Formula(Writer &k, const Expression &expression, Positions positions);

  /// Writes the chosen loads now, so that they are under way long before `evaluate` needs them.
  /// They stay packed until then, as they are in memory.
  void loadEarly(FunctionRef<bool(const Term::Load &)> isChosen);
  /// Takes over the early loads of `other`, where they read what this formula would.
  void shareLoads(const Formula &other);

  /// Where the expression has two accumulators, the lanes of the second follow those of the first.
  Lanes evaluate(const Lanes &accumulator = {});
  /// Evaluates `nest.result`, which is the expression, and stores it where `condition` holds.
  void store(const LoopNest &nest, const Lanes &accumulator = {}, const Text &condition = {});

private:
  /// A float that is rounded, and to which a whole number is then added.
  struct Rounding {
    size_t term;
    double offset;
  };

  /// Where each of a load's accesses starts.
  std::vector<Text> addressesOf(size_t term) const;
  int lanesPerAccess(const Term::Load &load, ElemKind kind) const;
  Packed fetch(size_t term);
  void startEvaluation(const Lanes &accumulator);
  /// The term's bits, if they come straight from memory.
  std::optional<Packed> bitsOf(size_t term);

  const Lanes &valueOf(size_t term);
  Lanes compute(size_t term);
  Lanes apply(size_t term);
  /// The term minus `zeroPoint`, if it is a cast from u8 to f32 that has a shorter form.
  std::optional<Lanes> bytesAsFloats(size_t term, double zeroPoint);
  Packed packResult(int alignedLanes);
  /// Names what `formula` gives for each lane, once for lanes that come out equal.
  Lanes defineLanes(ElemKind kind, FunctionRef<Text(int)> formula);

  const Term::Apply *applying(Opcode opcode, size_t term) const;
  std::optional<double> smallLiteral(size_t term) const;
  /// The rounding that the term, if it is a cast to u8, saturates.
  std::optional<Rounding> asQuantization(size_t term) const;

  Writer &k_;
  const Expression &expression_;
  Positions positions_;
  /// By term, the variables that hold an early load.
  std::map<size_t, Packed> loaded_;

  // For one evaluation.
  Lanes accumulator_;
  std::map<size_t, Packed> fetched_;
  std::map<size_t, Lanes> values_;
};

} // namespace ingot::gpu
