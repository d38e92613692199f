#pragma once

#include "Runtime/Gpu/Driver.h"

#include <map>
#include <mutex>

namespace ingot::gpu {

/// A candidate that is ready to run on a device.
struct LoadedCandidate {
  const Candidate *candidate = nullptr;
  /// One for each launch.
  std::vector<Function> functions;
  /// Set if it calls a library.
  Routine routine;

  int64_t workspaceBytes() const { return routine ? routine->workspaceBytes() : 0; }
  void enqueue(Stream &stream, const StepAddresses &addresses) const;
};

/// Builds each distinct kernel once, for as long as it is in use. Any thread may call it.
class FunctionCache {
public:
  explicit FunctionCache(Driver &driver) : driver_(driver) {}

  Function get(const Launch &launch);
  /// It has no routine yet.
  LoadedCandidate load(const Candidate &candidate);

  /// Equal for launches that can share a Function.
  static std::string keyOf(const Launch &launch);

private:
  Driver &driver_;
  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<void>> functions_;
};

} // namespace ingot::gpu
