#include "Runtime/Gpu/Trial.h"
#include "Support/Errors.h"

namespace ingot::gpu {
namespace {

Timing timeOne(Driver &driver, Trial &trial, const Candidate &candidate) {
  if (!candidate.runsOn(driver.info().capability))
    return {.failure = fmt::format("it is compiled for sm_{}", candidate.architecture)};
  try {
    LoadedCandidate loaded = FunctionCache(driver).load(candidate);
    if (candidate.library)
      loaded.routine = trial.fastestRoutine(candidate);
    return {.seconds = trial.secondsOf(loaded)};
  } catch (const Error &error) {
    if (error.code() == ErrorCode::DeviceFailed)
      fail(error.code(), "{}: {}", candidate.method, error.what());
    return {.failure = error.what()};
  }
}

} // namespace

std::vector<Timing> timeCandidates(unsigned device, const GpuKernel &kernel,
                                   std::span<const Tensor *const> constants) {
  Driver &driver = driverFor(kernel.api, device);
  return withContext(describeDevice(kernel.api, device), [&] {
    std::vector<Buffer> buffers;
    std::vector<TrialOperand> operands(kernel.arguments.size() - 1);
    std::unique_ptr<Stream> stream = driver.makeStream();
    for (size_t index = 0; index < operands.size(); ++index) {
      const Tensor *constant = constants[index];
      if (!constant || constant->size() == 0)
        continue;
      Address address{buffers.emplace_back(driver.allocate(constant->type().bytes())).get()};
      stream->upload(address, constant->data(), constant->type().bytes());
      operands[index].constant = address;
    }
    stream->finish();

    Trial trial(driver, kernel, std::move(operands));
    std::vector<Timing> timings;
    timings.reserve(kernel.candidates.size());
    for (const Candidate &candidate : kernel.candidates)
      timings.push_back(timeOne(driver, trial, candidate));
    return timings;
  });
}

} // namespace ingot::gpu
