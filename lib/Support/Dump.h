#pragma once

#include <mutex>
#include <ostream>
#include <string>

namespace ingot {

inline std::mutex dumpMutex;

/// Writes `makeText()` to `stream`, if there is one, in one piece: compilations run side by side.
template <typename MakeText>
void dump(std::ostream *stream, MakeText makeText) {
  if (!stream)
    return;
  std::string text = makeText();
  std::lock_guard lock(dumpMutex);
  *stream << text << std::flush;
}

} // namespace ingot
