#pragma once

#include "CPU/Target.h"
#include "Lowering/Backend.h"

namespace ingot {

/// Throws if this machine cannot run what `config` asks for.
std::unique_ptr<Backend> makeCpuBackend(const CpuConfig &config, const DumpConfig &dumps);

/// For `target`, whatever `config` says of the instruction set.
std::unique_ptr<Backend> makeCpuBackend(const cpu::Target &target, const CpuConfig &config,
                                        const DumpConfig &dumps);

} // namespace ingot
