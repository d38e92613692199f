#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace ingot {

/// A file of zeros under TMPDIR that has no name, so that it goes however the process ends. Its
/// blocks are claimed at once: a full disk is an error here, and no signal later.
class TemporaryFile {
public:
  /// `purpose` is for messages, such as "swapping".
  TemporaryFile(int64_t bytes, std::string purpose);

  void write(int64_t offset, std::span<const std::byte> bytes) const;
  void read(int64_t offset, std::span<std::byte> bytes) const;
  /// Lets the system forget these bytes, rather than write them to the disk.
  void discard(int64_t offset, int64_t bytes) const;

  /// All of it, at a multiple of `alignment`. Stores go to the file.
  std::shared_ptr<std::byte> map(int64_t alignment) const;

private:
  void claim(int64_t offset, int64_t bytes) const;
  [[noreturn]] void failTo(std::string_view action, int error) const;

  int64_t bytes_;
  std::string purpose_, folder_;
  std::shared_ptr<const int> descriptor_;
};

} // namespace ingot
