#pragma once

#include "Lowering/Backend.h"

namespace ingot {

/// The reference for every other backend: it fuses nothing, and runs each primitive's `evaluate`.
std::unique_ptr<Backend> makeInterpreter();

} // namespace ingot
