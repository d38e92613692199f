// Takes the place of CpuBundle.cpp in a build without the CPU backend.
#include "Bundle/Writers.h"
#include "Support/Errors.h"

namespace ingot::bundle {

Bundle compileForCpu(Function, const std::string &, const BundleOptions &,
                     const CompilationContext &) {
  fail(ErrorCode::Unsupported, "this build writes no CPU bundles (INGOT_CPU_BACKEND=OFF)");
}

} // namespace ingot::bundle
