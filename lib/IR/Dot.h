#pragma once

#include <string>

namespace ingot {

/// A DOT string that shows each of `lines` as it is.
std::string dotLabel(std::initializer_list<std::string_view> lines);

} // namespace ingot
