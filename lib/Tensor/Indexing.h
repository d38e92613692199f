#pragma once

#include "Support/FunctionRef.h"
#include "ingot/Type.h"

#include <span>

namespace ingot {

using Index = std::vector<int64_t>;

/// The distance in elements between neighbours along each axis of a row-major array.
Index stridesOf(const Shape &shape);

/// Strides that read an array of `shape` as if it were broadcast to `rank` axes.
Index broadcastStrides(const Shape &shape, size_t rank);

int64_t dot(std::span<const int64_t> index, std::span<const int64_t> strides);

/// The index of the element at `offset` in a row-major array.
Index unflatten(int64_t offset, const Shape &shape);

/// Visits every index of `shape` in row-major order. A scalar has one, the empty index.
void forEachIndex(const Shape &shape, FunctionRef<void(const Index &)> visit);

/// Merges neighbouring axes that every list of strides walks as one, and drops axes of extent 1.
/// Only the axes from `begin` up to `end` are touched. Returns how many of those are left.
size_t coalesceAxes(Shape &shape, std::span<Index *const> strideLists, size_t begin, size_t end);

/// Visits `shape` as runs of at most `longestRun` elements, for arrays with the given strides.
/// `visit` gets the run's length, and in each array its first offset and its step.
struct StridedRun {
  int64_t length;
  Index first;
  Index step;
};
void forEachRun(Shape shape, std::vector<Index> strideLists, int64_t longestRun,
                FunctionRef<void(const StridedRun &)> visit);

} // namespace ingot
