#include "GPU/Target.h"

#include "Runtime/Gpu/Gpus.h"
#include "Support/Errors.h"

#include <charconv>
#include <map>

namespace ingot::gpu {
namespace {

constexpr int oldestArchitecture = 80;

int parseArchitecture(std::string_view name) {
  constexpr std::string_view prefix = "sm_";
  int number = 0;
  if (name.starts_with(prefix))
    std::from_chars(name.data() + prefix.size(), name.data() + name.size(), number);
  if (name != fmt::format("sm_{}", number) || number < oldestArchitecture)
    fail(ErrorCode::InvalidArgument, "CUDA: the architecture {} is not sm_80, sm_90 or a later one",
         quote(name));
  return number;
}

/// Those of an A100 and an H100.
int typicalMultiprocessors(int architecture) { return architecture < 90 ? 108 : 132; }

} // namespace

std::vector<Target> targetsFor(Api api, std::span<const std::string> architectures) {
  if (api == Api::OpenCl) {
    if (!architectures.empty())
      fail(ErrorCode::InvalidArgument, "OpenCL: only CUDA kernels have an architecture");
    return {{api, 0, typicalMultiprocessors(0)}};
  }
  std::map<int, int, std::greater<>> multiprocessors;
  for (const std::string &name : architectures) {
    int architecture = parseArchitecture(name);
    multiprocessors[architecture] = typicalMultiprocessors(architecture);
  }
  if (architectures.empty())
    for (const GpuInfo &gpu : listGpus(api))
      if (gpu.capability >= oldestArchitecture)
        multiprocessors.emplace(gpu.capability, gpu.multiprocessors);
  if (multiprocessors.empty())
    fail(ErrorCode::Unsupported, "CUDA: no GPU has compute capability 8.0 or more");
  std::vector<Target> targets;
  targets.reserve(multiprocessors.size());
  for (auto [architecture, count] : multiprocessors)
    targets.push_back({api, architecture, count});
  return targets;
}

} // namespace ingot::gpu
