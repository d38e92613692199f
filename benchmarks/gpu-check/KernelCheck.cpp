#include "Cases.h"
#include "Common/DeviceList.h"
#include "Common/Flags.h"
#include "Compiler/Calibrator.h"
#include "Tensor/Compare.h"
#include "Tensor/Kinds.h"
#include "Tensor/RandomTensor.h"

namespace ingot {
namespace {

constexpr const char *overview = R"(Checks each family of GPU kernels against the Interpreter.

Example:
  gpu-kernel-check -backend=CUDA -families=tensor-fp16,cudnn
)";

Flag<std::string> backend("backend", "CUDA (default) or OpenCL", cl::init("CUDA"));
Flag<unsigned> deviceId("device-id", "The GPU's number (default 0)");
ListFlag<std::string> chosen("families", "Those to check (default: all that the backend has)");
Flag<bool> listsFamilies("list", "Print the backend's families, and check none");
Flag<std::string> cacheDir("cache-dir", "A folder that keeps compiled kernels (default: none)");

/// `request`'s outputs start as garbage, so that an element which no kernel writes is noticed.
void runOn(HostManager &host, const Function &function, const CompilationContext &context,
           ExecutionContext &request) {
  Module module;
  module.addFunction(function);
  host.clearHost();
  host.addNetwork(std::move(module), context);
  for (const auto &[name, value] : function.outputs())
    std::fill_n((request.outputs[name] = Tensor(value.type())).data(), value.type().bytes(),
                std::byte{0x5a});
  host.runNetworkBlocking(function.name(), request);
}

/// Returns the largest error.
double requireAnswers(const NamedTensors &actual, const NamedTensors &expected, double tolerance) {
  double worst = 0;
  for (const auto &[name, wanted] : expected) {
    double error = relativeError(actual.at(name), wanted);
    if (isFloat(wanted.kind()) ? error > tolerance : !identical(actual.at(name), wanted))
      fail(ErrorCode::Internal, "{} {} has the relative error {:.3g}", name, wanted.type(), error);
    worst = std::max(worst, error);
  }
  return worst;
}

/// The kernel of the convolution or the matmul.
const KernelTime &busiest(const std::vector<KernelTime> &kernels) {
  return *std::ranges::max_element(kernels, {}, &KernelTime::operations);
}

void requireMethod(const KernelTime &kernel, const KernelFamily &family, bool isQuantized) {
  bool usesTensorCores = kernel.method.find("mma") != std::string::npos;
  if (kernel.provider != family.provider ||
      (family.provider == "generated" && usesTensorCores != family.usesTensorCores) ||
      (isQuantized && isFloat(kernel.operandKind)))
    fail(ErrorCode::Internal, "is right, but ran another kernel, on {}", kernel.operandKind);
}

bool check(HostManager &gpu, const KernelFamily &family, const KernelCase &kernelCase) {
  std::string outcome, method;
  bool hasPassed = false;
  try {
    Function function("check");
    Builder builder(function);
    kernelCase.build(builder);
    Random random(1);
    NamedTensors inputs;
    for (const auto &[name, value] : function.inputs())
      inputs[name] = randomTensor(random, value.type());

    CompilationContext context{.gpu = family.gpu};
    context.gpu.cacheDir = *cacheDir;
    if (kernelCase.isQuantized) {
      auto profile = std::make_shared<Profile>();
      Calibrator(function, Observed::AllTensors, {"Interpreter"}, {}).observe(inputs, *profile);
      context.precisionConfig.profile = profile;
    }
    HostManager interpreter({{"Interpreter"}});
    ExecutionContext expected{.inputs = inputs};
    runOn(interpreter, function, context, expected);

    // A request that is timed takes another path through the device than one that is not.
    ExecutionContext timed{.inputs = inputs, .recordKernelTimes = true};
    runOn(gpu, function, context, timed);
    const KernelTime &kernel = busiest(timed.kernelTimes);
    method = fmt::format("{} {}", kernel.provider, kernel.method);
    requireAnswers(timed.outputs, expected.outputs, kernelCase.tolerance);
    ExecutionContext untimed{.inputs = inputs};
    gpu.runNetworkBlocking(function.name(), untimed);
    outcome = fmt::format("error {:<8.2g}",
                          requireAnswers(untimed.outputs, expected.outputs, kernelCase.tolerance));
    if (!family.provider.empty())
      requireMethod(kernel, family, kernelCase.isQuantized);
    hasPassed = true;
  } catch (const Error &error) {
    outcome = error.what();
  }
  fmt::print("{:<6} {:<13} {:<24} {} ({})\n", hasPassed ? "ok" : "FAILED", family.name,
             kernelCase.name, outcome,
             method.empty() ? "did not run" : llvm::StringRef(method).trim().str());
  std::fflush(stdout);
  return hasPassed;
}

std::vector<KernelFamily> readFamilies() {
  std::vector<KernelFamily> families = kernelFamilies();
  std::erase_if(families, [](auto &family) { return family.needsCuda() && *backend != "CUDA"; });
  for (const std::string &name : chosen)
    if (std::ranges::count(families, name, &KernelFamily::name) == 0)
      fail(ErrorCode::InvalidArgument, "-families: {} has no family {} (-list)", *backend,
           quote(name));
  if (!chosen.empty())
    std::erase_if(families, [](auto &family) { return !llvm::is_contained(chosen, family.name); });
  return families;
}

bool run() {
  requireFlags(isGpuBackend(*backend), "-backend must be CUDA or OpenCL");
  std::vector<KernelFamily> families = readFamilies();
  if (*listsFamilies) {
    for (const KernelFamily &family : families)
      fmt::print("{}\n", family.name);
    return true;
  }
  HostManager gpu({{*backend, *deviceId}});
  int failures = 0;
  for (const KernelFamily &family : families)
    for (const KernelCase &kernelCase : family.cases)
      failures += check(gpu, family, kernelCase) ? 0 : 1;
  if (failures > 0)
    printError(fmt::format("{} of the checks failed", failures));
  return failures == 0;
}

} // namespace
} // namespace ingot

int main(int argc, char **argv) {
  return ingot::runTool(argc, argv, ingot::overview, [] { return ingot::run(); });
}
