#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

namespace ingot {

/// Reads a whole file or pipe.
std::string readFile(const std::string &path);

/// Leaves `path` with either all of `content` or what it held before.
void writeFileAtomically(const std::string &path, std::string_view content);

/// The same for several files, by their paths. None is replaced until all are on the disk.
void writeFilesAtomically(const std::map<std::string, std::string_view> &files);

/// Throws now what writing to `path` would throw later, so that long work is not lost.
void requireWritable(const std::string &path);

/// With its parents. It may exist.
void makeFolder(const std::string &path);
/// Throws now what making the folder and writing there would throw, and makes nothing.
void requireWritableFolder(const std::string &path);

/// A read-only mapping of a file. `bytes` is valid while `owner` lives.
struct MappedFile {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};
MappedFile mapFile(const std::string &path);

/// Whether `memory` shares its ownership with a MappedFile.
bool isFileMapping(const std::shared_ptr<const void> &memory);

} // namespace ingot
