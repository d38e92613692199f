// What the two plain kernels of convolutions and matmuls share.
#pragma once

#include "GPU/Conv/GpuConv.h"
#include "GPU/Formula.h"

namespace ingot::gpu {

/// The loops of a step's epilogue, with as few axes before the channels as it allows.
LoopNest epilogueOf(const ConvStep &step);

/// With more, the launch that adds up their sums could need scratch memory of its own.
constexpr int mostSplitsInMemory = 512;

/// Two launches. In the first, which `generateParts` writes for an epilogue that it is given,
/// `splits` blocks share each sum. The second adds up their parts, and runs the step's epilogue.
Candidate generateSplitInMemory(const ConvStep &step, int64_t splits,
                                FunctionRef<Launch(const LoopNest &)> generateParts);

/// An implicit matrix product, in tiles of shared memory and of registers.
Candidate generateTiledConv(const ConvStep &step, const LoopNest &epilogue);

/// The same in one launch, which needs no scratch memory.
Launch generateUnsplitConv(const ConvStep &step, const LoopNest &epilogue);

/// For groups too narrow for tiles. Nothing if their weights do not fit in shared memory.
std::optional<Candidate> generateDirectConv(const ConvStep &step, const LoopNest &epilogue);

/// A thread's sums for neighbouring channels of one pixel.
struct SumVector {
  /// Both are valid, even if `isValid` does not hold. Pixels are numbered across the batch.
  Text pixel, channel;
  Text isValid;
  Lanes sums;
};

/// Runs the epilogue, whose last axis is the channels, on a thread's `count` vectors.
void storeSums(Writer &k, const LoopNest &epilogue, int count, int lanes,
               FunctionRef<SumVector(const Text &number)> vectorAt);

/// Declares the array `sums`, full of zeros.
void declareSums(Writer &k, ElemKind kind, int rows, int columns);

/// sum + x * weight, with one rounding.
Text multiplyAdd(ElemKind sumKind, const Text &x, const Text &weight, const Text &sum);

} // namespace ingot::gpu
