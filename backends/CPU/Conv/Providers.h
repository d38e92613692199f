// Whose code, and which method, computes each convolution and matmul.
#pragma once

#include "CPU/Conv/Tuner.h"

#include <unordered_map>

namespace ingot::cpu {

/// For each PackedConv, the estimate of the candidate that it came from.
using ConvCycles = std::unordered_map<const Op *, double>;

enum class Packing : uint8_t { Fastest, Compact };

/// No method takes such a node.
bool convolvesOnlyPadding(const Node &node);

/// Replaces each Conv and MatMul by a PackedConv, and the nodes that pack its weights. Without a
/// `tuner`, estimates decide.
Function chooseProviders(const Function &function, const Target &target, CpuKernels choice,
                         Tuner *tuner, Packing packing, ConvCycles &cycles);

} // namespace ingot::cpu
