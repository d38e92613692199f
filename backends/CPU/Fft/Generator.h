#pragma once

#include "CPU/Emitter.h"
#include "Lowering/Fft/Stage.h"
#include "Runtime/CpuKernel.h"

namespace ingot::cpu {

fft::Limits fftLimitsOf(const Target &target);

/// Emits the kernel of a group whose root is an fft::Stage.
Launch generateFft(Emitter &k, const Group &group);

} // namespace ingot::cpu
