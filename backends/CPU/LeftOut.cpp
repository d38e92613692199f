// All that other layers call, for a build without the CPU backend.
#include "CPU/CpuBackend.h"
#include "CPU/Peak.h"
#include "CPU/SelfCheck.h"
#include "Support/Errors.h"

namespace ingot {
namespace {

[[noreturn]] void refuse() {
  fail(ErrorCode::Unsupported, "this build has no CPU backend (INGOT_CPU_BACKEND=OFF)");
}

} // namespace

std::unique_ptr<Backend> makeCpuBackend(const CpuConfig &, const DumpConfig &) { refuse(); }
cpu::Target cpu::runnableTarget(const CpuConfig &) { refuse(); }
cpu::Target cpu::checkedTarget(const CpuConfig &) { refuse(); }
double cpu::measurePeak(const Target &, ElemKind) { refuse(); }

} // namespace ingot
