#include "GPU/Tuner.h"

#include "GPU/Binaries.h"
#include "GPU/Generators.h"
#include "Runtime/Gpu/Gpus.h"
#include "Support/ProgressBar.h"
#include "Tensor/Kinds.h"

#include <glog/logging.h>

#include <algorithm>
#include <limits>

namespace ingot::gpu {
namespace {

/// The plain candidate takes part only where no tensor cores do.
GpuKernel contestFor(const ConvStep &step, Providers &providers) {
  GpuKernel kernel;
  kernel.api = step.target.api;
  kernel.arguments.assign(step.arguments.begin(), step.arguments.end());
  kernel.candidates = providers.contenders(step);
  if (kernel.candidates.empty() || kernel.candidates[0].library)
    kernel.candidates.insert(kernel.candidates.begin(), generatePlainConv(step));
  return kernel;
}

} // namespace

Tuner::Tuner(const Target &target, const CacheFolder &cache) : cache_(cache) {
  std::vector<GpuInfo> gpus = listGpus(target.api);
  auto gpu = std::ranges::find(gpus, target.architecture, &GpuInfo::capability);
  if (gpu == gpus.end())
    fail(ErrorCode::Unsupported, "CUDA: tuning for sm_{} needs such a GPU", target.architecture);
  device_ = static_cast<unsigned>(gpu - gpus.begin());
  deviceName_ = gpu->name;
}

std::string Tuner::keyOf(const GpuKernel &kernel) const {
  std::string key = fmt::format("{} {}", deviceName_, fmt::join(kernel.arguments, " "));
  for (const Candidate &candidate : kernel.candidates) {
    key += " " + candidate.method;
    for (const Launch &launch : candidate.launches)
      key += " " + launch.binary->entry;
  }
  return key;
}

std::string Tuner::fastestOf(const GpuKernel &kernel, const ConvStep &step) const {
  std::vector<const Tensor *> constants;
  for (Value operand : step.group.operands)
    constants.push_back(constantOf(operand));
  std::vector<Timing> timings = timeCandidates(device_, kernel, constants);
  for (size_t index = 0; const auto &[seconds, failure] : timings)
    VLOG(1) << fmt::format("{} {}: {}: {}", quote(step.group.layer()), kernel.arguments.back(),
                           kernel.candidates[index++].method,
                           failure.empty() ? fmt::format("{:.2f} us", 1e6 * seconds) : failure);
  auto best = std::ranges::min_element(timings, {}, [](const Timing &timing) {
    return timing.failure.empty() ? timing.seconds : std::numeric_limits<double>::infinity();
  });
  return kernel.candidates[best - timings.begin()].method;
}

void Tuner::measure(std::span<const ConvStep> steps, Providers &providers) {
  std::vector<GpuKernel> contests;
  std::vector<std::pair<std::string, const ConvStep *>> unknown;
  for (const ConvStep &step : steps) {
    GpuKernel kernel = contestFor(step, providers);
    std::string key = keyOf(kernel);
    auto [entry, isNew] = fastest_.try_emplace(key, kernel.candidates[0].method);
    auto remember = [&method = entry->second](const CacheEntry &found) { method = found.read(0); };
    if (isNew && kernel.candidates.size() > 1 && !cache_.load("choice", key, remember)) {
      contests.push_back(std::move(kernel));
      unknown.emplace_back(key, &step);
    }
  }
  compileSources(contests, cache_);
  ProgressBar progress("Tuning", std::ssize(contests));
  for (size_t index = 0; const auto &[key, step] : unknown) {
    std::string_view method = fastest_[key] = fastestOf(contests[index++], *step);
    cache_.store("choice", key, {&method, 1});
    progress.advance();
  }
}

std::vector<Candidate> Tuner::choose(const ConvStep &step, Providers &providers) const {
  GpuKernel kernel = contestFor(step, providers);
  const std::string &method = fastest_.at(keyOf(kernel));
  // The default stays behind the winner, in case that fails its check.
  std::vector<Candidate> chosen = {
      *std::ranges::find(kernel.candidates, method, &Candidate::method)};
  if (kernel.candidates[0].method != method)
    chosen.push_back(kernel.candidates[0]);
  std::erase_if(chosen, [](const Candidate &candidate) { return !candidate.tolerance; });
  return chosen;
}

} // namespace ingot::gpu
