// Convolutions by cuDNN.
#pragma once

#include "Runtime/Gpu/CuDnnGraph.h"
#include "Runtime/Gpu/LibraryRoutine.h"

namespace ingot::gpu::cudnn {

/// A step of an epilogue, in f32: mode(scale * x, operandScale * operand).
struct Step {
  Pointwise mode;
  std::optional<Operand> operand;
  float scale = 1;
  float operandScale = 1;
};

/// Residual, bias and ReLU, in the one order that cuDNN's precompiled engines take.
std::vector<Step> epilogueOf(const LibraryCall &call);

/// Takes kinds and geometry from `call`. With i8 operands, the bias and the scales are f32.
Graph describeConvolution(LibraryCall call, std::span<const Step> epilogue);

std::vector<std::shared_ptr<const LibraryRoutine>> proposeRoutines(const LibraryCall &call,
                                                                   unsigned device);

} // namespace ingot::gpu::cudnn
