#pragma once

#include <stdexcept>
#include <string>

namespace ingot {

enum class ErrorCode {
  InvalidArgument, ///< A flag, option or tensor that the caller gave.
  InvalidGraph,
  InvalidFile, ///< The file was read, and its content is wrong.
  Io,
  Unsupported,
  OutOfMemory,
  UnknownNetwork,
  DuplicateNetwork,
  RequestRefused, ///< The queue is full, or the HostManager is shutting down.
  Internal,
  Cancelled,
  DeadlineExceeded,
  DeviceFailed,
};

/// What Ingot throws, or hands to a callback. The message names the file, node or flag at fault.
class Error : public std::runtime_error {
public:
  Error(ErrorCode code, const std::string &message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const { return code_; }

private:
  ErrorCode code_;
};

} // namespace ingot
