#pragma once

#include "IR/Op.h"

namespace ingot {

/// An operator of this kind with default attributes, or null if there is none.
std::shared_ptr<Op> makeOp(std::string_view kind);

} // namespace ingot
