// What `compileBundle` calls for each backend. `stem` starts the names of the files.
#pragma once

#include "Bundle/Bundle.h"

namespace ingot::bundle {

constexpr std::string_view weightsTextSuffix = ".weights.txt";

Bundle compileForCpu(Function function, const std::string &stem, const BundleOptions &options,
                     const CompilationContext &context);
Bundle compileForGpu(Function function, const std::string &stem, const BundleOptions &options,
                     const CompilationContext &context);

} // namespace ingot::bundle
