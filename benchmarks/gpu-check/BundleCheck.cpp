#include "Common/Flags.h"
#include "Common/Tool.h"
#include "ModelRunner/Inputs.h"
#include "Support/Files.h"
#include "Tensor/Compare.h"

namespace ingot {
namespace {

constexpr const char *overview = R"(Checks a GPU bundle against the Interpreter, on seeded data.

Example:
  model-compiler -backend=CUDA -model=resnet50 -convert-to-fp16 -emit-bundle=out
  gpu-bundle-check -backend=CUDA -model=resnet50 -convert-to-fp16 -bundle=out
)";

Flag<std::string> folder("bundle", "The folder that model-compiler wrote");

bool run() {
  ModelOptions options = readSharedFlags();
  requireFlags(!options.model.empty() && !folder.empty(), "name a -model and its -bundle");
  PrecisionConfig &precision = options.context.precisionConfig;
  precision.floatKind = options.floatKind(false);
  Model model(options.model, options.weights, options.ports);
  Module module;
  ExecutionContext expected{
      .inputs = completeInputs(module.addFunction(model.buildFor(model.name(), {})), {})};
  ExecutionContext actual = expected;

  HostManager host(options.devices);
  host.addBundle(model.name(), *folder);
  host.runNetworkBlocking(model.name(), actual);
  if (readFile("/proc/self/maps").find("libnvrtc") != std::string::npos)
    fail(ErrorCode::Internal, "running the bundle loaded NVRTC");

  HostManager interpreter({{"Interpreter"}});
  interpreter.addNetwork(std::move(module), {precision});
  interpreter.runNetworkBlocking(model.name(), expected);
  double error = 0;
  for (const auto &[name, tensor] : expected.outputs)
    error = std::max(error, relativeError(actual.outputs.at(name), tensor));
  double tolerance = networkTolerance(precision.profile ? ElemKind::I8 : precision.floatKind);
  fmt::print("Verification {}: relative error {:.3g}, tolerance {:g}\n",
             error <= tolerance ? "passed" : "FAILED", error, tolerance);
  return error <= tolerance;
}

} // namespace
} // namespace ingot

int main(int argc, char **argv) {
  return ingot::runModelTool(argc, argv, ingot::overview, [] { return ingot::run(); });
}
