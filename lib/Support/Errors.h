#pragma once

#include "ingot/Error.h"

#include <fmt/core.h>

#include <string_view>

namespace ingot {

/// Reports a user's mistake. Ingot's own bugs are for CHECK.
template <typename... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Args...> format, Args &&...args) {
  throw Error(code, fmt::format(format, std::forward<Args>(args)...));
}

/// Runs `work`, and puts "context: " before the message of any Error that it throws.
template <typename Work>
decltype(auto) withContext(std::string_view context, Work &&work) {
  try {
    return work();
  } catch (const Error &error) {
    fail(error.code(), "{}: {}", context, error.what());
  }
}

/// The exception being handled, as a value that can cross a thread.
Error currentError();

/// `text` in double quotes, with quotes, backslashes and control characters escaped.
std::string quote(std::string_view text);

} // namespace ingot
