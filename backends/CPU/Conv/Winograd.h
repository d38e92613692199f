// The method for 3x3 convolutions of stride 1: transform, multiply point by point, transform back.
#pragma once

#include "CPU/Conv/Providers.h"
#include "CPU/Emitter.h"
#include "Lowering/Fusion.h"

namespace ingot::cpu {

/// Whether the method applies to the layer, and is faster than the direct one.
bool suitsWinograd(const Layer &layer);
Value lowerWinograd(const Layer &layer);
Launch generateWinograd(Emitter &k, const Group &group, const WinogradPlan &plan);

} // namespace ingot::cpu
