#pragma once

#include "Bundle/Layout.h"

namespace ingot::bundle {

std::string headerText(const std::string &stem, BundleApi api, const Layout &layout);

} // namespace ingot::bundle
