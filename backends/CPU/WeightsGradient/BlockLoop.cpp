#include "CPU/WeightsGradient/BlockLoop.h"

#include "Support/Memory.h"

#include <utility>

namespace ingot::cpu {

BlockLoop::BlockLoop(Emitter &k, const Group &group, const TaskGrid &grid, const ConvProblem &x,
                     const ConvProblem &gradient)
    : k_(k), grid_(grid), taps_(group.anchor->as<PackedConv>()->problem.taps()),
      task_(grid, k.task()), x_(x, anchorOperand(k, group, 0), anchorOperand(k, group, 2)),
      gradient_(gradient, anchorOperand(k, group, 1), anchorOperand(k, group, 2)),
      nextX_(x_, grid.positionsPerBlock, grid.inputs.size),
      nextGradient_(gradient_, grid.positionsPerBlock, grid.outputs.size), epilogue_(k, group) {}

Pointer BlockLoop::allocate(int64_t bytes) {
  return k_.scratch() +
         std::exchange(scratchBytes_, scratchBytes_ + roundUp(bytes, cacheLineBytes));
}

void BlockLoop::forEachBlock(FunctionRef<void(const Block &)> body) const {
  Int begin = task_.slice * grid_.positionsPerSlice();
  Int end = k_.min(begin + grid_.positionsPerSlice(), grid_.positions);
  k_.loop(begin, end, grid_.positionsPerBlock, [&](Int first) {
    Int count = k_.min(end - first, grid_.positionsPerBlock);
    body({first, count, k_.equal(first, begin), k_.equal(first + count, end)});
  });
}

void BlockLoop::lookAhead(const Block &block) {
  GridTask next(grid_, k_.task() + k_.select(block.isLast, 1, 0));
  Int first =
      k_.select(block.isLast, next.slice * grid_.positionsPerSlice(), block.first + block.count);
  nextX_.aim(allocate(nextX_.scratchBytes()), first, next.inputs.first);
  nextGradient_.aim(allocate(nextGradient_.scratchBytes()), first, next.outputs.first);
}

void BlockLoop::prefetch(Int round, int64_t rounds) const {
  nextX_.prefetch(round, rounds);
  nextGradient_.prefetch(round, rounds);
}

void BlockLoop::finish(int64_t tapBytes, FunctionRef<Pointer(Int)> sumsOf) const {
  // The epilogue's operands come from memory, in runs too short for the processor to foresee.
  constexpr int64_t elementsAhead = 1024;
  constexpr int64_t elementsPerLine = cacheLineBytes / sizeof(float);
  int64_t rowsAhead = ceilDiv(elementsAhead, taps_ * grid_.inputs.size) * taps_;
  Int firstOutput = task_.slice * (grid_.groups * grid_.outputs.total) + task_.outputs.first;
  Int firstInput = task_.inputs.inGroup;
  k_.loop(task_.outputs.count(k_), [&](Int output) {
    Pointer sums = sumsOf(output);
    k_.loop(taps_, [&](Int tap) {
      Int row = (firstOutput + output) * taps_ + tap;
      if (grid_.inputs.parts() > 1)
        k_.loop(0, grid_.inputs.size, elementsPerLine,
                [&](Int input) { epilogue_.prefetch(row + rowsAhead, firstInput + input); });
      task_.inputs.withCount(k_, [&](int64_t inputs) {
        epilogue_.emit(sums + tap * tapBytes, row, firstInput, inputs);
      });
    });
  });
}

} // namespace ingot::cpu
