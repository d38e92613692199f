#include "Runtime/Gpu/Trial.h"

#include "Runtime/Gpu/Difference.h"
#include "Support/Random.h"
#include "Tensor/Elements.h"

#include <algorithm>

namespace ingot::gpu {
namespace {

/// Large buffers repeat so many elements. It is prime, so that no two rows or tiles are alike.
constexpr int64_t patternSize = 500'009;

/// All ones are a NaN in every kind of float. Both results start so, since a step may write only
/// its part of a concatenation.
constexpr std::byte poisonValue{0xff};

template <typename Element>
Element randomElement(Random &random) {
  if constexpr (!std::is_integral_v<Element>) {
    return convert<Element>(random.uniform(-1, 1));
  } else if constexpr (sizeof(Element) == 1 && !std::is_same_v<Element, bool>) {
    // Mostly small, like real activations, so that few results saturate.
    using Limits = std::numeric_limits<Element>;
    int divisor = random.integer(0, 15) == 0 ? 1 : 16;
    return static_cast<Element>(random.integer(Limits::min() / divisor, Limits::max() / divisor));
  } else {
    return static_cast<Element>(random.integer(0, 1)); // It may be an index.
  }
}

Tensor randomPattern(const Type &type, uint64_t seed) {
  Tensor pattern(type.withShape({std::min(type.size(), patternSize)}));
  Random random(seed);
  visitKind(type.kind(), [&]<typename Element>(Element) {
    std::generate_n(reinterpret_cast<Element *>(pattern.data()), pattern.size(),
                    [&] { return randomElement<Element>(random); });
  });
  return pattern;
}

double secondsToRun(Stream &stream, const std::function<void()> &work) {
  constexpr double roundSeconds = 300e-6;
  constexpr double longSeconds = 2e-3;
  constexpr double mostRepeats = 32;
  constexpr int rounds = 3;

  work(); // The first run loads code.
  stream.mark();
  work();
  stream.mark();
  double estimate = stream.finish()[0];
  if (estimate > longSeconds)
    return estimate;

  auto repeats = static_cast<int>(std::clamp(roundSeconds / (estimate + 1e-9), 1.0, mostRepeats));
  std::function<void()> round = stream.record([&] {
    for (int repeat = 0; repeat < repeats; ++repeat)
      work();
  });
  // One more comes first, so that the device never waits for the host between two marks.
  for (int index = 0; index <= rounds; ++index) {
    round();
    stream.mark();
  }
  return std::ranges::min(stream.finish()) / repeats;
}

} // namespace

Trial::Trial(Driver &driver, const GpuKernel &kernel, std::vector<TrialOperand> operands)
    : driver_(driver), kernel_(kernel), operands_(std::move(operands)), madeUp_(operands_.size()),
      stream_(driver.makeStream()) {
  for (size_t index = 0; index < operands_.size(); ++index)
    if (!operands_[index].constant && !operands_[index].liesInResult)
      fillOperand(reserve(madeUp_[index], kernel.arguments[index].bytes()), index);
}

Address Trial::reserve(Area &area, int64_t bytes) {
  if (bytes > area.bytes) {
    stream_->finish();
    area = {};
    area = {driver_.allocate(bytes), bytes};
  }
  return {area.buffer.get()};
}

void Trial::fill(Address to, int64_t bytes, const Tensor &pattern) {
  if (bytes == 0)
    return;
  stream_->upload(to, pattern.data(), pattern.type().bytes());
  stream_->finish();
  for (int64_t filled = pattern.type().bytes(); filled < bytes; filled *= 2)
    stream_->copy(to + filled, to, std::min(filled, bytes - filled));
}

void Trial::fillOperand(Address to, size_t operand) {
  const Type &type = kernel_.arguments[operand];
  fill(to, type.bytes(), randomPattern(type, operand));
}

void Trial::poison(Address to, int64_t bytes) {
  constexpr int64_t mostBytes = 1 << 16;
  Tensor pattern(Type(ElemKind::U8, {std::min(bytes, mostBytes)}));
  std::fill_n(pattern.data(), pattern.size(), poisonValue);
  fill(to, bytes, pattern);
}

StepAddresses Trial::prepare(const LoadedCandidate &loaded, Area &result) {
  int64_t resultBytes = kernel_.arguments.back().bytes();
  Address output = reserve(result, resultBytes);
  StepAddresses addresses{.scratch = reserve(scratch_, loaded.candidate->scratchBytes),
                          .workspace = reserve(workspace_, loaded.workspaceBytes()),
                          .status = reserve(status_, sizeof(int32_t))};
  poison(output, resultBytes);
  poison(addresses.scratch, loaded.candidate->scratchBytes);
  for (size_t index = 0; index < operands_.size(); ++index) {
    const auto &[constant, liesInResult] = operands_[index];
    if (liesInResult)
      fillOperand(output, index);
    addresses.arguments.push_back(
        liesInResult ? output : constant.value_or(Address{madeUp_[index].buffer.get()}));
  }
  addresses.arguments.push_back(output);
  return addresses;
}

double Trial::secondsOf(const LoadedCandidate &loaded) {
  StepAddresses addresses = prepare(loaded, result_);
  return finishingOnError(*stream_, [&] {
    return secondsToRun(*stream_, [&] { loaded.enqueue(*stream_, addresses); });
  });
}

Routine Trial::fastestRoutine(const Candidate &candidate) {
  Candidate callAlone{.library = candidate.library, .scratchBytes = candidate.scratchBytes};
  Routine fastest;
  double least = std::numeric_limits<double>::infinity();
  std::string refusal = "the library has no algorithm for it";
  for (const Routine &routine : driver_.routinesFor(candidate.library.value())) {
    try {
      if (double seconds = secondsOf({&callAlone, {}, routine}); seconds < least) {
        least = seconds;
        fastest = routine;
      }
    } catch (const Error &error) {
      if (error.code() == ErrorCode::DeviceFailed)
        throw;
      refusal = error.what();
    }
  }
  if (!fastest)
    throw Error(ErrorCode::Unsupported, refusal);
  return fastest;
}

double Trial::errorOf(const LoadedCandidate &loaded, const LoadedCandidate &plain) {
  return finishingOnError(*stream_, [&] {
    plain.enqueue(*stream_, prepare(plain, plainResult_));
    loaded.enqueue(*stream_, prepare(loaded, result_));
    stream_->finish();
    return relativeError(driver_, kernel_.arguments.back(), {result_.buffer.get()},
                         {plainResult_.buffer.get()});
  });
}

} // namespace ingot::gpu
