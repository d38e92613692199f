#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace ingot {

/// Reads a whole file or pipe.
std::string readFile(const std::string &path);

/// Leaves `path` with either all of `content` or what it held before.
void writeFileAtomically(const std::string &path, std::string_view content);

/// Throws now what writing to `path` would throw later, so that long work is not lost.
void requireWritable(const std::string &path);

/// A read-only mapping of a file. `bytes` is valid while `owner` lives.
struct MappedFile {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};
MappedFile mapFile(const std::string &path);

/// Whether `memory` shares its ownership with a MappedFile.
bool isFileMapping(const std::shared_ptr<const void> &memory);

} // namespace ingot
