// A weights gradient sums, over all positions, the products of the gradient's channels (the
// outputs) and x's (the inputs). A position is a pixel of the gradient, or a patch of them.
#pragma once

#include "CPU/Conv/Layer.h"
#include "Support/Arithmetic.h"

namespace ingot::cpu {

/// A group's channels in parts of one size. The last part may have fewer.
struct Cut {
  int64_t total;
  int64_t size;

  /// As few parts as have at most `most` each, of a multiple of `multiple` if there are several.
  static Cut evenly(int64_t total, int64_t most, int64_t multiple);
  int64_t parts() const { return ceilDiv(total, size); }
};

/// A task owns a part of the result, and sums it over one slice of the positions, a block at a
/// time. With several slices the kernel gives a partial result for each.
struct TaskGrid {
  int64_t positions;
  int64_t groups;
  Cut outputs, inputs;
  int64_t positionsPerBlock = 0;
  int64_t blocksPerSlice = 0;

  int64_t parts() const { return groups * outputs.parts() * inputs.parts(); }
  int64_t positionsPerSlice() const { return blocksPerSlice * positionsPerBlock; }
  int64_t slices() const { return ceilDiv(positions, positionsPerSlice()); }
  int64_t positionsInLastBlock() const { return (positions - 1) % positionsPerBlock + 1; }
  int64_t tasks() const { return slices() * parts(); }

  /// Makes enough slices to keep threads busy with `problem`, and blocks of a multiple of
  /// `multiple` positions.
  void cutPositions(const ConvProblem &problem, int64_t mostPerBlock, int64_t multiple);
  /// An estimate for the whole kernel and the sum of its partial results. It is raised if the tasks
  /// are few.
  double cycles(const ConvProblem &problem, double perBlock, double perTask) const;
};

/// The channels of one task.
struct TaskChannels {
  Cut cut;
  Int inGroup;
  /// Counted across the groups.
  Int first;

  Int count(Emitter &k) const { return k.min(cut.size, cut.total - inGroup); }
  /// Emits `body` for each count that a task may have.
  void withCount(Emitter &k, FunctionRef<void(int64_t)> body) const;
};

struct GridTask {
  GridTask(const TaskGrid &grid, Int number);

  Int slice;
  TaskChannels outputs, inputs;
};

/// Appends the kernel, and the nodes that add up its partial results. A slice's has `shape`, or
/// else the weights' shape. The kernel's operands are x, the gradient, and a run of zeros.
Value appendGradient(const Layer &layer, const TaskGrid &grid, PackedConv::Generator generate,
                     const std::optional<Shape> &shape = {});

} // namespace ingot::cpu
