// The 32-bit Arm processors that Ingot compiles for.
#pragma once

#include "CPU/Target.h"

namespace ingot::cpu {

/// Either the triple or `processor` may name the architecture, and the target's platform has both
/// that and the float ABI spelled out. `changes` are features, each with a comma and a sign.
Target describeCortexM(const Platform &platform, std::string processor, const std::string &changes);

} // namespace ingot::cpu
