#include "CPU/Conv/LibraryCall.h"

#include "CPU/Conv/Epilogue.h"
#include "CPU/Conv/Staging.h"
#include "Support/Arithmetic.h"
#include "Support/Memory.h"

namespace ingot::cpu {

void callRoutine(Emitter &k, const Group &group, const std::array<Pointer, 4> &pointers, Int rows,
                 Int chunk) {
  size_t buffers = group.operands.size() + 1;
  Pointer function = k.argument(buffers);
  std::vector all = {k.argument(buffers + 1)};
  all.insert(all.end(), pointers.begin(), pointers.end());
  k.call(function, all, std::array{rows, chunk});
}

/// The scratch memory holds the staged block, the sums, and what the library wants.
Launch LibraryCall::operator()(Emitter &k, const Group &group) const {
  const auto &conv = *group.anchor->as<PackedConv>();
  const ConvProblem &problem = conv.problem;
  Block block(k, group, problem.outputChannels() / chunkChannels);
  int64_t pixelBytes = chunkChannels * byteSize(problem.sumKind());
  int64_t sumsBytes =
      roundUp(conv.blocks.rowsPerBlock * problem.pixelsPerRow() * pixelBytes, cacheLineBytes);
  Pointer sums = k.scratch() + conv.blocks.scratchBytes;

  callRoutine(k, group, {block.input, block.weights, sums, sums + sumsBytes}, block.rows,
              block.taskInBlock);
  Epilogue epilogue(k, group);
  Int firstChannel = block.taskInBlock * chunkChannels;
  k.loop(block.rows * problem.pixelsPerRow(), [&](Int pixel) {
    Pointer pixelSums = sums + pixel * pixelBytes;
    epilogue.emit(pixelSums, block.firstPixel + pixel, firstChannel, chunkChannels);
  });
  return {block.tasks, conv.blocks.scratchBytes + sumsBytes + scratchBytes, routine};
}

} // namespace ingot::cpu
