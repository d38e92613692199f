#pragma once

#include "Runtime/Gpu/Driver.h"

namespace ingot::gpu {

/// |actual - expected| / |expected| in the 2-norm, for two tensors on a device. Elements that are
/// not finite must agree, or it is infinite.
double relativeError(Driver &driver, const Type &type, Address actual, Address expected);

} // namespace ingot::gpu
