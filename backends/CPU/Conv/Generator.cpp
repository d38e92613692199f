#include "CPU/Conv/Generator.h"

#include "CPU/Conv/Direct.h"
#include "CPU/Conv/Epilogue.h"
#include "CPU/Conv/Staging.h"
#include "CPU/Conv/Winograd.h"
#include "Support/Arithmetic.h"
#include "Support/Memory.h"

#include <array>

namespace ingot::cpu {
namespace {

/// The scratch memory holds the staged block, the sums, and what the library wants.
Launch generateLibraryCall(Emitter &k, const Group &group, const PackedConv &conv,
                           const LibraryPlan &plan) {
  const ConvProblem &problem = conv.problem;
  Block block(k, group, problem.outputChannels() / plan.chunkChannels);
  int64_t pixelBytes = plan.chunkChannels * byteSize(problem.sumKind());
  int64_t sumsBytes =
      roundUp(conv.blocks.rowsPerBlock * problem.pixelsPerRow() * pixelBytes, cacheLineBytes);
  Pointer sums = k.scratch() + conv.blocks.scratchBytes;
  size_t buffers = group.operands.size() + 1;

  k.call(k.argument(buffers),
         std::array{k.argument(buffers + 1), block.input, block.weights, sums, sums + sumsBytes},
         std::array{block.rows, block.taskInBlock});
  Epilogue epilogue(k, group);
  Int firstChannel = block.taskInBlock * plan.chunkChannels;
  k.loop(block.rows * problem.pixelsPerRow(), [&](Int pixel) {
    Pointer pixelSums = sums + pixel * pixelBytes;
    epilogue.emit(pixelSums, block.firstPixel + pixel, firstChannel, plan.chunkChannels);
  });
  return {block.tasks, conv.blocks.scratchBytes + sumsBytes + plan.scratchBytes, plan.routine};
}

} // namespace

Launch generateConv(Emitter &k, const Group &group) {
  const auto &conv = *group.anchor->as<PackedConv>();
  if (const auto *tiling = std::get_if<Tiling>(&conv.method))
    return generateDirect(k, group, *tiling);
  if (const auto *winograd = std::get_if<WinogradPlan>(&conv.method))
    return generateWinograd(k, group, *winograd);
  return generateLibraryCall(k, group, conv, std::get<LibraryPlan>(conv.method));
}

} // namespace ingot::cpu
