#include "Runtime/Gpu/Chooser.h"

#include "Support/Errors.h"
#include "Support/ThreadPool.h"
#include "Tensor/Kinds.h"

#include <fmt/ranges.h>
#include <glog/logging.h>

#include <algorithm>
#include <set>

namespace ingot::gpu {
namespace {

std::vector<TrialOperand> operandsOf(const Artifact::Step &step,
                                     std::span<const Buffer> constants) {
  const std::vector<Type> &types = kernelOf(step).arguments;
  Location result = step.arguments.back();
  std::vector<TrialOperand> operands(step.arguments.size() - 1);
  for (size_t index = 0; index < operands.size(); ++index) {
    auto [area, position] = step.arguments[index];
    if (area == Location::Area::Constant)
      operands[index].constant = Address{constants[position].get()};
    operands[index].liesInResult = area == result.area && position == result.position &&
                                   types.at(index).bytes() == types.back().bytes();
  }
  return operands;
}

std::string contentOf(const LibraryCall &call) {
  auto position = [](std::optional<size_t> argument) { return argument ? *argument + 1 : 0; };
  return fmt::format("{}", std::tuple(static_cast<int>(call.library), toString(call.kind),
                                      toString(call.resultKind), call.allowsTf32, call.xShape,
                                      call.weightsShape, call.resultShape, call.strides,
                                      call.padsBefore, call.padsAfter, call.dilations, call.groups,
                                      call.weightsPerImage, call.x, call.weights, call.result,
                                      position(call.bias), position(call.residual), call.relu));
}

/// Equal where one trial speaks for both.
Digest digestOfTrial(const GpuKernel &kernel, const Candidate &candidate,
                     const std::vector<TrialOperand> &operands) {
  std::string text = fmt::format("{} {}", candidate.tolerance.value_or(-1),
                                 candidate.library ? contentOf(*candidate.library) : "");
  for (const Launch &launch : candidate.launches)
    text += fmt::format("({} {} {} {})", FunctionCache::keyOf(launch), launch.blocks,
                        launch.threads, launch.arguments);
  for (const Type &type : kernel.arguments)
    text += toString(type);
  for (const TrialOperand &operand : operands)
    text += operand.liesInResult ? '1' : '0';
  return digestOf(text);
}

int sharedBytesOf(const Candidate &candidate) {
  int bytes = 0;
  for (const Launch &launch : candidate.launches)
    bytes = std::max(bytes, launch.dynamicSharedBytes);
  return bytes;
}

const Candidate &plainBeside(const Candidate &candidate, const GpuKernel &kernel) {
  auto plain = std::ranges::find(kernel.candidates.rbegin(), kernel.candidates.rend(),
                                 candidate.architecture, &Candidate::architecture);
  if (plain->tolerance || plain->library)
    fail(ErrorCode::InvalidArgument, "there is no plain kernel to check it against");
  return *plain;
}

} // namespace

const Transfer *transferOf(const Artifact::Step &step) {
  return dynamic_cast<const Transfer *>(step.kernel.get());
}

const GpuKernel &kernelOf(const Artifact::Step &step) {
  return static_cast<const GpuKernel &>(*step.kernel);
}

std::string describe(const Artifact::Step &step) {
  return fmt::format("{} {}", step.operators, quote(step.layer));
}

std::vector<LoadedCandidate> Chooser::choose(const Artifact &artifact,
                                             std::span<const Buffer> constants) {
  std::vector<Function> keptInCache = buildFavourites(artifact);
  std::vector<LoadedCandidate> chosen;
  chosen.reserve(artifact.steps.size());
  for (const Artifact::Step &step : artifact.steps)
    chosen.push_back(withContext(describe(step), [&] {
      return transferOf(step) ? LoadedCandidate() : choose(step, operandsOf(step, constants));
    }));
  return chosen;
}

std::vector<Function> Chooser::buildFavourites(const Artifact &artifact) {
  std::set<std::string> keys;
  std::vector<std::pair<const Artifact::Step *, const Launch *>> distinct;
  for (const Artifact::Step &step : artifact.steps) {
    if (transferOf(step))
      continue;
    const std::vector<Candidate> &candidates = kernelOf(step).candidates;
    auto favourite = std::ranges::find_if(candidates, [&](const Candidate &candidate) {
      return candidate.runsOn(driver_.info().capability) &&
             sharedBytesOf(candidate) <= driver_.info().sharedBytes;
    });
    if (favourite != candidates.end())
      for (const Launch &launch : favourite->launches)
        if (keys.insert(FunctionCache::keyOf(launch)).second)
          distinct.emplace_back(&step, &launch);
  }
  std::vector<Function> functions(distinct.size());
  parallelFor(std::ssize(distinct), [&](int64_t index) {
    functions[index] = withContext(describe(*distinct[index].first),
                                   [&] { return functions_.get(*distinct[index].second); });
  });
  return functions;
}

LoadedCandidate Chooser::choose(const Artifact::Step &step,
                                const std::vector<TrialOperand> &operands) {
  const GpuKernel &kernel = kernelOf(step);
  std::optional<Trial> trial;
  std::set<int> architectures;
  for (const Candidate &candidate : kernel.candidates) {
    architectures.insert(candidate.architecture);
    if (!candidate.runsOn(driver_.info().capability))
      continue;
    if (!candidate.tolerance && !candidate.library)
      return functions_.load(candidate);

    Digest digest = digestOfTrial(kernel, candidate, operands);
    if (!verdicts_.contains(digest)) {
      if (!trial)
        trial.emplace(driver_, kernel, operands);
      verdicts_.emplace(
          digest, withContext(candidate.method, [&] { return judge(step, candidate, *trial); }));
    }
    if (const Verdict &verdict = verdicts_.at(digest); verdict.isUsable) {
      LoadedCandidate loaded = functions_.load(candidate);
      loaded.routine = verdict.routine;
      return loaded;
    }
  }
  fail(ErrorCode::Unsupported, "was compiled for sm_{}, and {} is sm_{}",
       fmt::join(architectures, " and sm_"), driver_.info().name, driver_.info().capability);
}

Chooser::Verdict Chooser::judge(const Artifact::Step &step, const Candidate &candidate,
                                Trial &trial) {
  auto reject = [&](std::string_view reason) {
    LOG(WARNING) << fmt::format("{}: {}: {} is not used: {}", device_, describe(step),
                                candidate.method, reason);
    return Verdict();
  };
  // Code for sm_80 also runs on GPUs that have less than an A100.
  if (int bytes = sharedBytesOf(candidate); bytes > driver_.info().sharedBytes)
    return reject(fmt::format("it needs {} bytes of shared memory, and a block may have {}", bytes,
                              driver_.info().sharedBytes));
  LoadedCandidate loaded = functions_.load(candidate);
  LoadedCandidate plain = functions_.load(plainBeside(candidate, kernelOf(step)));
  try {
    if (candidate.library)
      loaded.routine = trial.fastestRoutine(candidate);
  } catch (const Error &error) {
    if (error.code() != ErrorCode::Unsupported)
      throw;
    return reject(error.what());
  }
  double error = trial.errorOf(loaded, plain);
  double tolerance = candidate.tolerance.value_or(0);
  if (error <= tolerance)
    return {true, loaded.routine};
  return reject(fmt::format("its result differs from the plain kernel's by {:.3g}, and {:.3g} is "
                            "allowed",
                            error, tolerance));
}

} // namespace ingot::gpu
