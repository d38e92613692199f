#pragma once

#include "Bundle/Layout.h"

namespace ingot::bundle {

struct LinkedObject {
  std::string content;
  std::optional<int64_t> stackBytes;
};

/// One object file with the driver and all kernels. It imports nothing from the C library.
LinkedObject linkObject(const Layout &layout, std::span<const Variant> variants,
                        const DumpConfig &dumps);

/// Runs lld.
std::string linkSharedLibrary(std::string_view object);

} // namespace ingot::bundle
