// Rearranging, indexing and reducing arrays, as in NumPy. Each function appends to its operands'
// graph. A negative axis counts from the last.
#pragma once

#include "Ops/Formulas.h"

namespace ingot {

/// The extent of one axis.
int64_t extent(Value x, int64_t axis);
/// The axes from `first` up to `end`.
Shape axisRange(int64_t first, int64_t end);
/// The shape that both broadcast to. Throws if there is none.
Shape broadcastShapes(Shape a, Shape b);

/// A vector of numbers, as a constant.
Value constantVector(Builder &b, ElemKind kind, const std::vector<double> &numbers);
Value indexVector(Builder &b, const Shape &indices);
Value filled(Builder &b, const Type &type, double number);
/// Each position's index along `axis` of `like`, as i64, shaped to broadcast against `like`.
Value positionsAlong(Value like, int64_t axis);

inline Value reshape(Value x, Shape shape) { return builderOf(x).reshape(x, std::move(shape)); }
/// Inserts an axis of extent 1, which becomes `axis` of the result; and removes one.
Value unsqueeze(Value x, int64_t axis);
Value squeeze(Value x, int64_t axis);
/// A vector, shaped to broadcast along `axis` of an array of `rank`.
Value alongAxis(Value vector, int64_t axis, size_t rank);

Value transpose(Value x, Shape permutation);
Value moveAxis(Value x, int64_t from, int64_t to);
inline Value channelsLast(Value x) { return moveAxis(x, 1, -1); }
inline Value channelsFirst(Value x) { return moveAxis(x, -1, 1); }

Value broadcastTo(Value x, const Shape &shape);
/// `count` positions along `axis`, from `start`, `step` apart. The step may be negative.
Value slice(Value x, int64_t axis, int64_t start, int64_t count, int64_t step = 1);
Value flip(Value x, int64_t axis);
/// A negative amount cuts.
Value padAxis(Value x, int64_t axis, int64_t before, int64_t after, double fill = 0);
Value concat(const Values &parts, int64_t axis);

// Indices have any integer kind, and negative ones count from the end. One that is out of range is
// an error when the network runs.

/// NumPy's take: `axis` is replaced by the axes of `indices`.
Value gather(Value x, Value indices, int64_t axis);
/// NumPy's take_along_axis. Off `axis`, `indices` may be shorter than `x`.
Value gatherElements(Value x, Value indices, int64_t axis);
/// For `gatherElements`, each element's offset in the flattened `x`.
Value flatIndices(Value x, Value indices, int64_t axis);
/// An index from 0 up, as i64; one that is out of range becomes so large that it stays so.
Value normalizedIndices(Value indices, int64_t extent);

/// `x`, with `updates[i...]` put at row `rows[i...]` of its first axis, in order. With a combiner
/// (Add, Mul, Max or Min) an update is combined with what is there.
Value scatterRows(Value x, Value rows, Value updates,
                  std::optional<Opcode> combiner = std::nullopt);

/// The i64 indices that sort `axis`. Equal elements keep their order, and NaN is the largest.
Value argSort(Value x, int64_t axis, bool descending);
/// Running totals along `axis`, with the combiner Add or Mul.
Value accumulate(Opcode combiner, Value x, int64_t axis);

/// With the combiner Add, Mul, Max or Min.
Value reduce(Opcode combiner, Value x, Shape axes, bool keepAxes = false);
inline Value sum(Value x, Shape axes, bool keepAxes = false) {
  return reduce(Opcode::Add, x, std::move(axes), keepAxes);
}
/// The i64 index of the first, or else the last, Max or Min along `axis`, which is kept.
Value argExtreme(Opcode combiner, Value x, int64_t axis, bool last = false);
/// As Builder's maxPool, but it adds, and padding is zero.
Value sumPool(Value x, Shape size, Window window);

/// NumPy's matmul: vectors are promoted, and leading axes broadcast. Any number kind will do.
Value matrixProduct(Value a, Value b);

} // namespace ingot
