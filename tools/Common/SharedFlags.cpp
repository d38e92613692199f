#include "CPU/Target.h"
#include "Common/Flags.h"
#include "Compiler/ProfileCache.h"
#include "Runtime/Device.h"
#include "Support/Files.h"
#include "ingot/Threads.h"

#include <llvm/ADT/StringExtras.h>

#include <iostream>

namespace ingot {
namespace {

/// Another spelling of a flag. Its errors use that spelling.
template <typename T>
struct Alias : cl::alias {
  Alias(const char *name, Flag<T> &flag)
      : cl::alias(llvm::StringRef(name), cl::desc("Another spelling"), cl::aliasopt(flag)),
        flag(flag) {}

  bool addOccurrence(unsigned position, llvm::StringRef, llvm::StringRef value, bool) override {
    flag.spelling = ArgStr;
    return static_cast<cl::Option &>(flag).addOccurrence(position, ArgStr, value);
  }

  Flag<T> &flag;
};

Flag<std::string> model(
    "model",
    "An ONNX file, a saved graph, or resnet18, resnet34, resnet50, resnet101, "
    "resnext50, resnext101, alexnet, overfeat, vgg11, vgg16, googlenet or inception_v3 (also -m)");
Alias modelAlias("m", model);
Flag<std::string>
    weights("weights", "A safetensors file with torchvision's or timm's names (default: seeded)");
Flag<std::string> backend("backend", "CPU (default) or Interpreter", cl::init("CPU"));
Flag<std::string> mcpu("mcpu", "The processor to generate code for, such as x86-64-v3");
ListFlag<std::string> mattr("mattr", "Processor features to add or remove, such as -avx512f");
Flag<int> threads("num-threads",
                  "Threads that share a kernel (also -numThreads; default: the physical cores)");
Alias threadsAlias("numThreads", threads);
Flag<bool> pinThreads("pin-threads", "Keep each thread on a core of its own");
Flag<int> spinUs("spin-us",
                 "Microseconds that an idle thread spins before it sleeps (default 500)");
Flag<int> devices("num-devices", "Devices of the backend (also -numDevices; default: 1 in "
                                 "resnet-bench, otherwise one for each NUMA node)");
Alias devicesAlias("numDevices", devices);
Flag<int64_t> cpuMemory("cpu-memory", "The memory of each device, in kB (default: all)");
Flag<int> parts("partition-parts", "Split the network into a pipeline over so many devices");
ListFlag<std::string>
    placement("partition-placement",
              "Layers and operator kinds with their devices, such as conv1=0,fc=1");
Flag<bool> dumpPartition("dump-partition",
                         "Print which layers are on which device, and write partition.dot");

Flag<bool> convertToFp16("convert-to-fp16",
                         "Store floating point in 16 bits (also -convertToFP16)");
Alias convertToFp16Alias("convertToFP16", convertToFp16);
Flag<ElemKind> fp16Format("fp16-format", "The 16-bit format",
                          cl::values(clEnumValN(ElemKind::F16, "fp16", "IEEE half (default)"),
                                     clEnumValN(ElemKind::BF16, "bfloat16", "bfloat16")));
ListFlag<std::string> keepPrecision("keep-original-precision-for-nodes",
                                    "Operator kinds and layers that stay in fp32");
Flag<std::string> profile("load-profile", "Run in int8, with the ranges in this profile");
Flag<bool> channelwise("enable-channelwise", "Quantize weights by channel, which Ingot always does",
                       cl::init(true));

Flag<std::string> quantizationPrecision("quantization-precision", "Int8, the only one",
                                        cl::init("Int8"));
Flag<QuantizationSchema> schema(
    "quantization-schema", "Where zero lies among an activation's levels",
    cl::values(clEnumValN(QuantizationSchema::Asymmetric, "asymmetric", "Anywhere (default)"),
               clEnumValN(QuantizationSchema::Symmetric, "symmetric", "In the middle"),
               clEnumValN(QuantizationSchema::SymmetricWithUint8, "symmetric_with_uint8",
                          "In the middle, or first if nothing is negative"),
               clEnumValN(QuantizationSchema::SymmetricWithPower2Scale,
                          "symmetric_with_power2_scale",
                          "In the middle, with scales that are powers of two")));
Flag<Calibration> calibration("quantization-calibration", "Where to clip activations",
                              cl::values(clEnumValN(Calibration::None, "none", "Nowhere (default)"),
                                         clEnumValN(Calibration::KullbackLeibler, "KL",
                                                    "Where the least information is lost"),
                                         clEnumValN(Calibration::Percentile, "percentile",
                                                    "Above 99.99% of the nonzero values")));
Flag<bool> assertQuantized("assert-all-nodes-quantized",
                           "Fail if a convolution or a matmul cannot be quantized");

Flag<CpuKernels>
    cpuKernels("cpu-kernels", "Whose convolution and matmul kernels to use",
               cl::values(clEnumValN(CpuKernels::Auto, "auto",
                                     "Ingot's own, unless -tune finds faster (default)"),
                          clEnumValN(CpuKernels::Generated, "generated", "Ingot's own"),
                          clEnumValN(CpuKernels::OneDnn, "onednn", "oneDNN, where it is exact"),
                          clEnumValN(CpuKernels::Xsmm, "xsmm", "libxsmm, where it is exact")));
Flag<std::string> cacheDir("cache-dir", "A folder that keeps compiled networks (default: none)");
Flag<bool> tune("tune", "Measure the candidates for each layer; -cache-dir keeps the result");

Flag<bool> dumpGraph("dump-graph", "Print the final graph");
Flag<std::string> dumpGraphDag("dump-graph-DAG", "Write the final graph to this DOT file");
Flag<bool> dumpIr("dump-ir", "Print the program: buffers and kernel calls");
Flag<bool> dumpLlvmIr("dump-llvm-ir", "Print each kernel's LLVM IR");
Flag<bool> dumpLlvmAsm("dump-llvm-asm", "Print each kernel's assembly");

Flag<bool> json("json", "Print one JSON object, and nothing else");
Flag<bool> profileLayers("profile-layers",
                         "Print each kernel's method, time and share of the peak");
Flag<std::string> tracePath("trace-path", "Write a Chrome trace of the kernels to this file");

void applyThreadFlags() {
  if (pinThreads.isGiven())
    setPinThreads(*pinThreads);
  if (spinUs.isGiven())
    setSpinTime(std::chrono::microseconds(spinUs.within(0, 1'000'000)));
  if (threads.isGiven())
    setNumThreads(threads.within(1, 1024));
}

std::vector<DeviceConfig> readDevices(unsigned defaultCount) {
  uint64_t bytes = cpuMemory.isGiven() ? cpuMemory.within(1, int64_t{1} << 40) * 1000 : 0;
  unsigned count = devices.isGiven() ? devices.within(1, 256) : defaultCount;
  std::vector<DeviceConfig> configs = cpuDevices(*backend == "CPU" ? count : std::max(count, 1U));
  for (DeviceConfig &config : configs)
    config = {*backend, config.deviceID, bytes, *backend == "CPU" ? config.numaNode : std::nullopt};
  withContext("-backend", [&] { makeDevice(configs[0]); });
  return configs;
}

CpuConfig readCpuConfig() {
  CpuConfig config{*mcpu, llvm::join(*mattr, ","), *cpuKernels, *cacheDir, *tune};
  for (const cl::Option *flag : std::initializer_list<cl::Option *>{
           &mcpu, std::addressof(mattr), &cpuKernels, &tune, &dumpLlvmIr, &dumpLlvmAsm})
    if (flag->getNumOccurrences() > 0 && *backend != "CPU")
      fail(ErrorCode::InvalidArgument, "-{} is for -backend=CPU, not {}", flag->ArgStr.str(),
           *backend);
  return config;
}

PartitionConfig readPartitionConfig() {
  PartitionConfig config{.parts =
                             parts.isGiven() ? static_cast<unsigned>(parts.within(1, 256)) : 0};
  for (const std::string &rule : *placement) {
    auto [nodes, position] = llvm::StringRef(rule).rsplit('=');
    size_t device = 0;
    if (nodes.empty() || !llvm::to_integer(position, device, 10))
      fail(ErrorCode::InvalidArgument, "-partition-placement: {} is not of the form NAME=DEVICE",
           quote(rule));
    config.placement.push_back({nodes.str(), device});
  }
  return config;
}

DumpConfig readDumps() {
  auto streamFor = [](const Flag<bool> &flag) {
    return !*flag ? nullptr : *json ? &std::cerr : &std::cout;
  };
  return {streamFor(dumpGraph),
          streamFor(dumpIr),
          streamFor(dumpLlvmIr),
          streamFor(dumpLlvmAsm),
          *dumpGraphDag,
          streamFor(dumpPartition),
          *dumpPartition ? "partition.dot" : ""};
}

ModelOptions readOptions(unsigned defaultDevices) {
  requireNotEmpty({&model, &weights, &profile, &dumpGraphDag, &tracePath});
  if (!*channelwise)
    fail(ErrorCode::Unsupported,
         "-enable-channelwise=false: weights are always quantized by channel");
  for (const auto *output : {&dumpGraphDag, &tracePath})
    if (output->isGiven())
      requireWritable(**output);
  applyThreadFlags();

  ModelOptions options{
      .model = *model,
      .weights = *weights,
      .ports = readPortFlags(),
      .devices = readDevices(defaultDevices),
      .context = {.cpu = readCpuConfig(), .dump = readDumps(), .partition = readPartitionConfig()},
      .convertToFp16 = convertToFp16.given(),
      .fp16Format = fp16Format.given(),
      .profilePath = *profile,
      .json = *json,
      .profileLayers = *profileLayers,
      .tracePath = *tracePath};
  if (*quantizationPrecision != "Int8")
    fail(ErrorCode::Unsupported, "-quantization-precision={}: only Int8 is supported",
         *quantizationPrecision);
  options.context.precisionConfig = {.keepOriginalPrecision = *keepPrecision,
                                     .schema = *schema,
                                     .calibration = *calibration,
                                     .assertAllNodesQuantized = *assertQuantized};
  if (profile.isGiven())
    options.context.precisionConfig.profile = loadProfile(*profile, *cacheDir);
  return options;
}

} // namespace

ModelOptions readSharedFlags(unsigned defaultDevices) {
  ModelOptions options = readOptions(defaultDevices);
  cpu::runnableTarget(options.context.cpu);
  return options;
}

void removeFlagsForRunning() {
  for (cl::Option *flag : std::initializer_list<cl::Option *>{
           &pinThreads, &spinUs, &devices, &devicesAlias, &cpuMemory, &parts,
           std::addressof(placement), &dumpPartition, &profileLayers, &tracePath})
    flag->removeArgument();
}

ModelOptions readFlagsForCompiling() {
  if (*backend != "CPU")
    fail(ErrorCode::Unsupported, "-backend={}: only the CPU backend writes bundles", *backend);
  return readOptions(1);
}

} // namespace ingot
