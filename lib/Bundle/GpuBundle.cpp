#include "Bundle/Weights.h"
#include "Bundle/Writers.h"
#include "Compiler/Compile.h"
#include "Runtime/Gpu/GpuKernel.h"
#include "Runtime/Gpu/StoredKernels.h"
#include "Runtime/Manifest.h"
#include "Support/Errors.h"

#include <set>

namespace ingot::bundle {
namespace {

/// A GPU bundle has no object and no header, and the runtime loads it as it is.
void refuseCpuOptions(const BundleOptions &options) {
  for (auto [flag, isSet] :
       {std::pair("-main-entry-name", !options.mainEntryName.empty()),
        {"-bundle-api", options.api != BundleApi::Static || options.emitsWeightsText},
        {"-emit-shared", options.emitsShared},
        {"-emit-main", options.checkInputs.has_value()},
        {"-target", !options.target.empty()},
        {"-float-abi", !options.floatAbi.empty()},
        {"-mabi", !options.abi.empty()},
        {"-relocation-model", options.isPositionIndependent.has_value()}})
    if (isSet)
      fail(ErrorCode::InvalidArgument, "{} is for -backend=CPU, not {}", flag, options.backend);
}

std::vector<std::string> architecturesOf(const Backend::Kernels &kernels) {
  std::set<int, std::greater<>> numbers;
  for (const auto &kernel : kernels)
    for (const gpu::Candidate &candidate : dynamic_cast<const gpu::GpuKernel &>(*kernel).candidates)
      numbers.insert(candidate.architecture);
  std::vector<std::string> names;
  names.reserve(numbers.size());
  for (int number : numbers)
    names.push_back(number == 0 ? "OpenCL C" : fmt::format("sm_{}", number));
  return names;
}

} // namespace

Bundle compileForGpu(Function function, const std::string &stem, const BundleOptions &options,
                     const CompilationContext &context) {
  refuseCpuOptions(options);
  Artifact artifact = compile(std::move(function), *makeBackend(options.backend, context), context);
  Backend::Kernels kernels;
  for (const Artifact::Step &step : artifact.steps)
    kernels.push_back(step.kernel);
  std::string saved = gpu::saveKernels(kernels);
  Weights weights;
  std::vector<BundleManifest::Constant> places = weights.place(artifact.constants);
  nlohmann::json manifest = manifestOf(
      GpuBundleManifest{options.backend, artifact, places, weights.bytes(), digestOf(saved).hex()});
  BundleStamp stamp = stampOf(manifest);

  Bundle bundle{.name = stem,
                .sizes = {.constants = weights.bytes(), .activations = artifact.temporaryBytes},
                .instructionSets = architecturesOf(kernels)};
  for (const auto *ports : {&artifact.inputs, &artifact.outputs})
    for (const Port &port : *ports)
      append(bundle.sizes.mutables, port.type.bytes());
  bundle.files[fmt::format("{}{}", stem, gpuKernelsSuffix)] = std::move(saved);
  bundle.files[fmt::format("{}{}", stem, weightsSuffix)] = weights.content(stamp);
  bundle.files[fmt::format("{}{}", stem, manifestSuffix)] =
      manifestText({{"format", gpuBundleFormatName},
                    {"version", gpuBundleVersion},
                    {"build", stamp.build.hex()},
                    {"bundle", manifest}}) +
      '\n';
  return bundle;
}

} // namespace ingot::bundle
