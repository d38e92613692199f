#include "Common/DeviceList.h"
#include "Common/Flags.h"
#include "Ops/Arrays.h"
#include "Ops/Complex.h"
#include "Ops/Fft.h"
#include "Support/Arithmetic.h"
#include "Support/Memory.h"
#include "Tensor/RandomTensor.h"

#include <llvm/ADT/StringExtras.h>

#include <numeric>

namespace ingot {
namespace {

constexpr const char *overview =
    R"(Checks large Fourier transforms on a GPU, and times each axis beside a copy.

Example:
  gpu-fft-check -backend=CUDA -shapes=256x256x256,4096x4096
)";

Flag<std::string> backend("backend", "CUDA (default) or OpenCL", cl::init("CUDA"));
Flag<unsigned> deviceId("device-id", "The GPU's number (default 0)");
ListFlag<std::string> shapeNames(
    "shapes", "Of complex64, each transformed along all axes (default: from 128x128x128 to 8 GiB)");
Flag<std::string> cacheDir("cache-dir", "A folder that keeps compiled kernels (default: none)");

constexpr int timedRuns = 5;
constexpr double tolerance = 2e-6;
/// The check holds at most so many tensors of the field's size.
constexpr int fieldsInMemory = 6;

std::vector<Shape> readShapes() {
  if (shapeNames.empty()) // The last has more than 2^31 floats.
    return {{128, 128, 128}, {240, 240, 240}, {256, 256, 256}, {257, 257, 257},
            {512, 512, 512}, {4096, 4096},    {256, 65536},    {1056, 1024, 1024}};
  std::vector<Shape> shapes;
  for (const std::string &name : shapeNames) {
    std::string lowered = llvm::StringRef(name).lower();
    Shape &shape = shapes.emplace_back();
    for (llvm::StringRef word : llvm::split(lowered, 'x')) {
      int64_t &length = shape.emplace_back();
      requireFlags(!word.trim().getAsInteger(10, length) && length > 1,
                   fmt::format("-shapes: {} is not lengths above 1, as in 64x64", quote(name)));
    }
  }
  return shapes;
}

std::string axisName(size_t axis) { return fmt::format("axis {}", axis); }

/// Of the inputs `name`0, `name`1, and so on, which lie along one axis each.
Value outerProduct(Builder &b, std::string_view name, const Shape &shape) {
  Value product;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Value line = b.input(fmt::format("{}{}", name, axis), {ElemKind::Complex64, {shape[axis]}});
    line = alongAxis(line, static_cast<int64_t>(axis), shape.size());
    product = product ? product * line : line;
  }
  return product;
}

Value distance(Builder &b, Value actual, Value expected) {
  Shape axes(expected.rank() + 1);
  std::iota(axes.begin(), axes.end(), 0);
  auto squaredNorm = [&](Value z) {
    Value parts = reinterpret(z);
    return sum(parts * parts, axes);
  };
  return b.sqrt(squaredNorm(actual - expected) / squaredNorm(expected));
}

/// The field is a product of lines, and so its spectrum is the product of theirs. Only the lines
/// and the errors travel. Between two transforms, a negation is a kernel that costs what a copy
/// does.
Function checkFor(const Shape &shape) {
  Function function("check");
  Builder b(function);
  Value field = b.name("field", outerProduct(b, "signal", shape));
  Value spectrum = field;
  Shape axes;
  for (size_t axis = shape.size(); axis-- > 0;) {
    axes.push_back(static_cast<int64_t>(axis));
    spectrum = b.name(axisName(axis), b.fft(spectrum, {axes.back()}));
  }
  Value negated = b.name("copy", b.neg(spectrum));
  b.output("round trip", distance(b, b.neg(b.inverseFft(negated, axes)), field));
  b.output("error", distance(b, spectrum, outerProduct(b, "spectrum", shape)));
  return function;
}

/// The lines' spectra come from the operator's own evaluation, in f64.
NamedTensors linesFor(const Shape &shape) {
  Random random(1);
  NamedTensors lines;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Tensor signal = randomTensor(random, pairsFor({shape[axis]}));
    Tensor spectrum(signal.type());
    Fft().evaluate({&signal, 1}, {&spectrum, 1});
    lines[fmt::format("signal{}", axis)] = reinterpret(signal);
    lines[fmt::format("spectrum{}", axis)] = reinterpret(spectrum);
  }
  return lines;
}

/// The median of the time that a layer's kernels take together.
double millisecondsOf(std::string_view layer, std::span<const ExecutionContext> runs) {
  std::vector<double> samples;
  for (const ExecutionContext &run : runs) {
    double &sample = samples.emplace_back();
    for (const KernelTime &kernel : run.kernelTimes)
      sample += kernel.layer == layer ? toMilliseconds(kernel.duration) : 0;
  }
  return percentile(samples, 50);
}

void printTimes(const Shape &shape, std::span<const ExecutionContext> runs) {
  double megabytes = 2e-6 * static_cast<double>(pairsFor(shape).bytes());
  double copy = millisecondsOf("copy", runs);
  auto print = [&](const std::string &layer) {
    std::vector<std::string> methods;
    for (const KernelTime &kernel : runs[0].kernelTimes)
      if (kernel.layer == layer)
        methods.push_back(kernel.method.empty() ? kernel.operators : kernel.method);
    double time = millisecondsOf(layer, runs);
    fmt::print("        {:<7} {:9.3f} ms {:6.0f} GB/s {:4.0f}%  {}\n", layer, time,
               megabytes / time, 100 * copy / time, fmt::join(methods, ", "));
  };
  print("copy");
  for (size_t axis = shape.size(); axis-- > 0;)
    print(axisName(axis));
}

bool check(HostManager &gpu, const Shape &shape, const std::string &title) {
  Module module;
  module.addFunction(checkFor(shape));
  gpu.clearHost();
  gpu.addNetwork(std::move(module), {.gpu = {.cacheDir = *cacheDir}});
  ExecutionContext untimed{.inputs = linesFor(shape)};
  gpu.runNetworkBlocking("check", untimed);
  std::vector<ExecutionContext> runs(timedRuns,
                                     {.inputs = untimed.inputs, .recordKernelTimes = true});
  for (ExecutionContext &run : runs)
    gpu.runNetworkBlocking("check", run);

  double error = untimed.outputs.at("error").toValues()[0];
  double roundTrip = untimed.outputs.at("round trip").toValues()[0];
  bool isRight = error < tolerance && roundTrip < tolerance;
  fmt::print("{:<7} {}: relative error {:.2g}, and {:.2g} after the inverse\n",
             isRight ? "ok" : "FAILED", title, error, roundTrip);
  printTimes(shape, runs);
  return isRight;
}

bool run() {
  requireFlags(isGpuBackend(*backend), "-backend must be CUDA or OpenCL");
  std::vector<Shape> shapes = readShapes();
  HostManager gpu({{*backend, *deviceId}});
  auto memory = static_cast<int64_t>(listDevices(*backend).at(*deviceId).config.deviceMemory);
  int failures = 0;
  for (const Shape &shape : shapes) {
    std::string title = fmt::to_string(fmt::join(shape, "x"));
    if (int64_t needed = checkedMultiply(fieldsInMemory, pairsFor(shape).bytes()); needed > memory)
      fmt::print("skipped {}: it may need {}, and the device has {}\n", title, formatBytes(needed),
                 formatBytes(memory));
    else
      failures += withContext(title, [&] { return check(gpu, shape, title); }) ? 0 : 1;
    std::fflush(stdout);
  }
  if (failures > 0)
    printError(fmt::format("{} of the checks failed", failures));
  return failures == 0;
}

} // namespace
} // namespace ingot

int main(int argc, char **argv) {
  return ingot::runTool(argc, argv, ingot::overview, [] { return ingot::run(); });
}
