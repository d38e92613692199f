#include "CPU/SelfCheck.h"

#include "CPU/CpuBackend.h"
#include "Ops/Conv.h"
#include "Support/ThreadPool.h"
#include "Tensor/Compare.h"
#include "Tensor/RandomTensor.h"

#include <glog/logging.h>

#include <algorithm>
#include <map>
#include <mutex>

namespace ingot::cpu {
namespace {

using enum ElemKind;

struct Check {
  Path path;
  const char *name;
  ElemKind kind;
  const char *method;
  /// Split fp32 that lost one of its six products would be off by 2e-6 or more.
  double tolerance;
};

/// In the order of `Path`, so that the first to fail is the cause.
constexpr std::array checks = {Check{Path::Avx512, "AVX-512", F32, "direct", 1e-6},
                               Check{Path::Vnni, "VNNI", U8, "direct", 0},
                               Check{Path::Int8WithoutVnni, "widened int8", U8, "direct", 0},
                               Check{Path::Int8WithoutVnni, "chained int8", U8, "chains", 0},
                               Check{Path::Avx512Bf16, "AVX-512 bf16", BF16, "direct", 2e-3},
                               Check{Path::NeonDot, "NEON dot product", U8, "direct", 0},
                               Check{Path::AmxInt8, "AMX int8", U8, "amx", 0},
                               Check{Path::AmxBf16, "AMX bf16", BF16, "amx", 2e-3},
                               Check{Path::AmxFp32, "AMX fp32", F32, "amx", 1e-6}};

/// A convolution with two taps. It fills a patch of AMX's tiles; a register tile is unrolled, and
/// so is kept small to compile quickly.
bool passes(const Check &check, Target target, const Runner &run) {
  bool isAmx = check.path >= Path::AmxInt8;
  int64_t pixels = isAmx ? 33 : 3;
  int64_t channels = isAmx ? 64 : 16;
  Random random(1);
  Tensor x = randomTensor(random, {check.kind, {1, pixels, channels}});
  Tensor weights =
      randomTensor(random, {check.kind == U8 ? I8 : check.kind, {isAmx ? 32 : 16, 2, channels}});
  Function function("self-check");
  Builder b(function);
  Value y = b.conv(b.input("x", x.type()), b.constant(weights));
  b.output("y", y);

  Tensor expected(y.type());
  y.node().as<Conv>()->evaluate(std::array{x, weights}, {&expected, 1});
  target.onlyMethod = check.method;
  return relativeError(run(target, function, x), expected) <= check.tolerance;
}

Tensor compileAndRun(const Target &target, const Function &function, const Tensor &input) {
  auto backend = makeCpuBackend(target, {.kernels = CpuKernels::Generated}, {});
  Program program = backend->lower(function);
  Artifact artifact = assemble(program, backend->generate(program).kernels);
  CHECK_EQ(artifact.steps.size(), 1);
  Tensor result(artifact.outputs[0].type);
  std::vector<void *> arguments;
  for (auto [area, position] : artifact.steps[0].arguments) {
    Tensor buffer = area == Location::Area::Constant ? artifact.constants[position]
                    : area == Location::Area::Input  ? input
                                                     : result;
    arguments.push_back(buffer.data());
  }
  ThreadPool thisThread(1);
  static_cast<const HostKernel &>(*artifact.steps[0].kernel).run(arguments, thisThread);
  return result;
}

} // namespace

Target withoutWrongPaths(Target target, const Runner &run) {
  for (;;) {
    std::array<bool, checks.size()> isWrong = {};
    parallelFor(checks.size(), [&](int64_t index) {
      isWrong[index] = uses(target, checks[index].path) && !passes(checks[index], target, run);
    });
    size_t first = std::ranges::find(isWrong, true) - isWrong.begin();
    if (first == checks.size())
      return target;
    target = without(target, checks[first].path);
    LOG(WARNING) << fmt::format("the {} kernels fail their self-check on this machine, and are not "
                                "used; the instruction set is now {}",
                                checks[first].name, target.name);
  }
}

Target checkedTarget(const CpuConfig &config) {
  static std::mutex mutex;
  static std::map<std::pair<std::string, std::string>, Target> checked;
  std::scoped_lock lock(mutex);
  std::pair key(config.mcpu, config.mattr);
  if (!checked.contains(key))
    checked.emplace(key, withoutWrongPaths(runnableTarget(config), compileAndRun));
  return checked.at(key);
}

} // namespace ingot::cpu
