#pragma once

#include <fmt/core.h>

#include <string>

namespace ingot::standin {

/// The driver's results, beside those that CudaApi.h names.
enum : int {
  invalidValue = 1,
  notInitialized = 3,
  invalidDevice = 101,
  invalidImage = 200,
  invalidContext = 201,
  noBinaryForGpu = 209,
  invalidHandle = 400,
  illegalState = 401,
  notFound = 500,
  notReady = 600,
  illegalAddress = 700,
  launchOutOfResources = 701,
  notSupported = 801,
  captureUnsupported = 900,
  captureInvalidated = 901,
  captureUnjoined = 904,
  captureIsolation = 905,
  captureWrongThread = 908,
  invalidClusterSize = 912,
  unknownError = 999,
};

/// Ends a call of the driver with an error.
struct Refusal {
  int result;
  /// Which rule the caller broke. Empty if it broke none.
  std::string violation;
};

inline void require(bool holds, int result, const char *violation) {
  if (!holds)
    throw Refusal{result, violation};
}

[[noreturn]] void abortWith(const std::string &message);

/// Ends the process, naming the running kernel and thread. An error might be taken for a reason to
/// use another kernel, and so hide the bug.
template <typename... Args>
[[noreturn]] void fault(fmt::format_string<Args...> format, Args &&...args) {
  abortWith(fmt::format(format, std::forward<Args>(args)...));
}

} // namespace ingot::standin
