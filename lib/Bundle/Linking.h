#pragma once

#include "Bundle/Layout.h"

namespace ingot::bundle {

/// One object file with the driver and all kernels. It imports nothing from the C library.
std::string linkObject(const Layout &layout, std::span<const Variant> variants,
                       const DumpConfig &dumps);

/// Runs lld.
std::string linkSharedLibrary(std::string_view object);

} // namespace ingot::bundle
