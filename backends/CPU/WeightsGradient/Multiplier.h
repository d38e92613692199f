#pragma once

#include "CPU/Emitter.h"
#include "Tensor/Kinds.h"

namespace ingot::cpu {

struct Matrix {
  Pointer first;
  /// The distance in bytes between its rows.
  int64_t pitch;

  Pointer row(Int index) const { return first + index * pitch; }
};

/// Adds up one block: sums[output][column] += gradient[position][output] * x[position][column].
/// This is the part of a kernel that differs between instruction sets and libraries.
class Multiplier {
public:
  struct Extents {
    int64_t positions, outputs, columns;
  };

  /// What it wants the operands to look like.
  struct Format {
    ElemKind kind;
    /// A row holds so many positions, whose elements alternate.
    int positionsPerRow = 1;
    /// The extents must be multiples of these. Positions are filled up with zeros, and the others
    /// with anything.
    Extents multiples;
    /// As many as keep a tile's operands in the level-1 cache.
    int64_t usualPositions;
  };

  struct Operands {
    Matrix x, gradient, sums;
    /// At most the extent.
    Int positions;
    /// Whether the sums start from zero.
    Condition isFirst;
    Pointer scratch;
    /// To be called at even steps through the work, with a count up to a number of rounds.
    FunctionRef<void(Int round, int64_t rounds)> prefetch;
  };

  explicit Multiplier(Format format) : format(format) {}
  virtual ~Multiplier() = default;

  virtual double cycles(const Extents &extents) const = 0;
  virtual int64_t scratchBytes(const Extents &) const { return 0; }
  virtual void emit(Emitter &k, const Extents &extents, const Operands &operands) const = 0;

  const Format format;
};

/// Outer products in a register tile of some outputs by `vectors` vectors of columns. With
/// `kind` BF16 it takes pairs of positions.
class VectorMultiplier final : public Multiplier {
public:
  VectorMultiplier(const Target &target, ElemKind kind, int vectors);

  /// The outputs and the columns of a tile, such as "6x64".
  std::string name() const { return fmt::format("{}x{}", rows_, vectors_ * lanes_); }
  double cycles(const Extents &extents) const override;
  void emit(Emitter &k, const Extents &extents, const Operands &operands) const override;

private:
  /// `operands` start at the tile's corner.
  void emitTile(Emitter &k, int rows, int vectors, const Operands &operands,
                FunctionRef<void(Int)> prefetch) const;

  int lanes_, vectors_, rows_;
};

} // namespace ingot::cpu
