#pragma once

#include "Bundle/Layout.h"

namespace ingot::bundle {

/// The entries and their tables, in LLVM's assembly language. It declares the kernels, and exports
/// the names of `exportsFor`.
std::string driverText(const Layout &layout, std::span<const Variant> variants);

/// What each of the driver's exports is called in the bundle.
std::map<std::string, std::string> exportsFor(const Layout &layout);

} // namespace ingot::bundle
