#include "Compiler/PlanMemory.h"

#include "Lowering/Schedule/Fit.h"
#include "Runtime/HostDevice.h"
#include "Support/Arithmetic.h"
#include "Support/Memory.h"

#include <algorithm>
#include <set>

namespace ingot {
namespace {

constexpr SwapLink toPinnedMemory = {.latency = 1e-5, .bytesPerSecond = 2e10};
/// The pages of a file still take the machine's memory for a while, and then its disk.
constexpr SwapLink toFile = {.latency = 5e-5, .bytesPerSecond = 1e9, .reluctance = 50};

/// In both units that a budget is given in.
std::string formatExactly(int64_t bytes) {
  return fmt::format("{} bytes ({} MiB)", bytes, ceilDiv(bytes, 1 << 20));
}

class Planner {
public:
  Planner(std::span<ScheduledProgram> programs, std::span<const Port> variables,
          const Backend &backend, const Device &device, const MemoryOptions &options)
      : programs_(programs), device_(device), options_(options),
        isHost_(dynamic_cast<const HostDevice *>(&device) != nullptr),
        link_(isHost_ ? toFile : toPinnedMemory) {
    countFixedBytes(variables, backend);
  }

  std::string run() {
    int64_t room =
        device_.pagedCapacity(options_.pagingFactor) - device_.usedBytes() - fixedBytes();
    int64_t before = 0;
    std::vector<Schedule> plain;
    for (const auto &[program, schedule] : programs_)
      before = std::max(
          before,
          plain.emplace_back(withoutBudget(schedule, link_, variableBytes_ > 0)).temporaryBytes);
    requireRoomFor(options_.fits ? leastTemporaries() : before, room);

    int64_t after = 0;
    std::string costs;
    for (auto unfitted = plain.begin(); auto &[program, schedule] : programs_) {
      if (unfitted->temporaryBytes <= room) {
        schedule = std::move(*unfitted);
      } else {
        schedule = fit(schedule, room, link_);
        costs += describeCost(program.function.name(), costOf(schedule, link_));
      }
      ++unfitted;
      after = std::max(after, schedule.temporaryBytes);
    }
    return describeMemory(before, after) + costs;
  }

private:
  int64_t fixedBytes() const { return variableBytes_ + otherBytes_; }
  /// A GPU pages only its temporaries.
  int64_t unpagedBytes() const { return isHost_ ? otherBytes_ : fixedBytes(); }
  int64_t freeBytes() const { return device_.capacityBytes() - device_.usedBytes(); }

  void countFixedBytes(std::span<const Port> variables, const Backend &backend) {
    int64_t alignment = isHost_ ? cacheLineBytes : 256;
    std::set<std::string_view> names;
    for (const auto &[name, type] : variables) {
      names.insert(name);
      variableBytes_ = checkedAdd(variableBytes_, roundUp(type.bytes(), alignment));
    }
    std::set<std::pair<const std::byte *, int64_t>> constants;
    int64_t scratchBytes = 0;
    for (const auto &[program, schedule] : programs_) {
      for (const Node &node : program.function.graph().nodes())
        if (const auto *constant = node.as<Constant>())
          constants.emplace(constant->tensor.data(), constant->tensor.type().bytes());
      // The host uses its caller's inputs and outputs where they are.
      for (const auto *ports : {&program.function.inputs(), &program.function.outputs()})
        for (const auto &[name, value] : *ports)
          if (!isHost_ && !names.contains(name))
            otherBytes_ += roundUp(value.type().bytes(), alignment);
      scratchBytes = std::max(scratchBytes, backend.scratchBytes(program));
    }
    for (auto [data, bytes] : constants)
      otherBytes_ += isHost_ ? bytes : roundUp(bytes, alignment);
    otherBytes_ += scratchBytes;
  }

  int64_t leastTemporaries() const {
    int64_t least = 0;
    for (const auto &[program, schedule] : programs_)
      least = std::max(least, leastTemporaryBytes(schedule));
    return least;
  }

  /// The device memory with which so many temporaries fit.
  int64_t capacityFor(int64_t temporaryBytes) const {
    auto all = static_cast<double>(device_.usedBytes() + fixedBytes() + temporaryBytes);
    auto capacity = static_cast<int64_t>(all / options_.pagingFactor);
    while (static_cast<double>(capacity) * options_.pagingFactor < all)
      ++capacity;
    return std::max(capacity, device_.usedBytes() + unpagedBytes());
  }

  void requireRoomFor(int64_t temporaryBytes, int64_t room) const {
    if (temporaryBytes <= room && unpagedBytes() <= freeBytes())
      return;
    std::string message = fmt::format("{} has {}, and the least that would do is {}",
                                      device_.describe(), formatBytes(device_.capacityBytes()),
                                      formatExactly(capacityFor(temporaryBytes)));
    if (options_.pagingFactor > 1)
      message += fmt::format(" when {:g} times that is paged", options_.pagingFactor);
    if (!options_.fits)
      message += fmt::format("; with recomputation and swapping, {} would do",
                             formatExactly(capacityFor(leastTemporaries())));
    if (options_.pagingFactor == 1)
      message += "; paging on demand needs less";
    throw Error(ErrorCode::OutOfMemory, message);
  }

  std::string describeMemory(int64_t before, int64_t after) const {
    std::string text = fmt::format("memory: {} ({} of variables, {} of temporaries, {} else)",
                                   formatBytes(fixedBytes() + after), formatBytes(variableBytes_),
                                   formatBytes(after), formatBytes(otherBytes_));
    if (after < before)
      text += fmt::format(", fitted from {}", formatBytes(fixedBytes() + before));
    if (fixedBytes() + after > freeBytes())
      text += fmt::format(", paged through {}", formatBytes(freeBytes()));
    return text + "\n";
  }

  std::string describeCost(const std::string &function, const FittingCost &cost) const {
    auto percent = [&](double seconds) {
      return 100 * seconds / std::max(cost.plainSeconds, 1e-9);
    };
    std::string text =
        fmt::format("fitting {}: recomputes {} calls, for an estimated {:.1f}% more time; swaps ",
                    quote(function), cost.repeats, percent(cost.repeatedSeconds));
    if (cost.bytesOut == 0)
      return text + "nothing\n";
    return text + fmt::format("{} out to {} and {} back, for {:.1f}% more\n",
                              formatBytes(cost.bytesOut), isHost_ ? "a file" : "the host",
                              formatBytes(cost.bytesIn), percent(cost.waitingSeconds));
  }

  std::span<ScheduledProgram> programs_;
  const Device &device_;
  MemoryOptions options_;
  bool isHost_;
  SwapLink link_;
  /// The others are constants, and on a GPU also inputs, outputs and scratch memory.
  int64_t variableBytes_ = 0, otherBytes_ = 0;
};

} // namespace

std::string planMemory(std::span<ScheduledProgram> programs, std::span<const Port> variables,
                       const Backend &backend, const Device &device, const MemoryOptions &options) {
  return Planner(programs, variables, backend, device, options).run();
}

} // namespace ingot
