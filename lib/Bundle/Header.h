#pragma once

#include "Bundle/Layout.h"

namespace ingot::bundle {

std::string headerText(const std::string &name, BundleApi api, const Layout &layout);

} // namespace ingot::bundle
