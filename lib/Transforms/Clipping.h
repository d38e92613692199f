#pragma once

#include "Transforms/Profile.h"

namespace ingot {

/// The magnitude beyond which `calibration` lets values saturate. It may be infinite.
double clippingThreshold(const Distribution &distribution, Calibration calibration);

} // namespace ingot
