#include "GPU/Binaries.h"

#include "GPU/Nvrtc.h"
#include "Support/ThreadPool.h"

#include <fmt/core.h>
#include <glog/logging.h>

#include <map>
#include <set>

namespace ingot::gpu {

void compileSources(std::span<GpuKernel> kernels, const CacheFolder &cache) {
  struct Job {
    const Candidate *candidate;
    std::vector<Launch *> launches;
  };
  std::map<std::string, Job> byKey;
  for (GpuKernel &kernel : kernels)
    for (Candidate &candidate : kernel.candidates)
      for (Launch &launch : candidate.launches)
        byKey
            .try_emplace(fmt::format("{} sm_{} NVRTC {}", launch.binary->entry,
                                     candidate.architecture, nvrtcVersion()),
                         &candidate)
            .first->second.launches.push_back(&launch);

  std::vector<std::pair<std::string, Job>> jobs(byKey.begin(), byKey.end());
  parallelFor(std::ssize(jobs), [&](int64_t index) {
    const Job &job = jobs[index].second;
    const Binary &source = *job.launches[0]->binary;
    auto compile = [&] {
      Cubin cubin = compileCuda(source, job.candidate->architecture);
      VLOG(1) << fmt::format("{} ({}): {} registers, {} local bytes", source.entry,
                             job.candidate->method, cubin.registers, cubin.localBytes);
      return std::move(cubin.image);
    };
    auto binary = std::make_shared<const Binary>(
        Binary{source.entry, cache.get("cubin", jobs[index].first, compile)});
    for (Launch *launch : job.launches)
      launch->binary = binary;
  });
}

std::string sourceText(std::span<const GpuKernel> kernels) {
  std::string text;
  std::set<std::string> entries;
  for (const GpuKernel &kernel : kernels)
    for (const Candidate &candidate : kernel.candidates)
      for (const Launch &launch : candidate.launches)
        if (entries.insert(launch.binary->entry).second)
          text += fmt::format("// {}\n{}\n", candidate.method, launch.binary->image);
  return text;
}

} // namespace ingot::gpu
