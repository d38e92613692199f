#include "Runtime/TemporaryFile.h"

#include "Support/Errors.h"
#include "Support/Memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cstdlib>
#include <system_error>

namespace ingot {
namespace {

std::string temporaryFolder() {
  const char *folder = std::getenv("TMPDIR");
  return folder && *folder ? folder : "/tmp";
}

/// Repeats `pread` or `pwrite` until all bytes have moved. Returns the error's number, or 0.
template <typename Move, typename Byte>
int moveAll(Move move, int descriptor, std::span<Byte> bytes, int64_t offset) {
  while (!bytes.empty()) {
    ssize_t moved = move(descriptor, bytes.data(), bytes.size(), offset);
    if (moved < 0 && errno == EINTR)
      continue;
    if (moved <= 0)
      return moved < 0 ? errno : EIO;
    bytes = bytes.subspan(moved);
    offset += moved;
  }
  return 0;
}

} // namespace

TemporaryFile::TemporaryFile(int64_t bytes, std::string purpose)
    : bytes_(bytes), purpose_(std::move(purpose)), folder_(temporaryFolder()) {
  std::string path = folder_ + "/ingot-XXXXXX";
  int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0)
    failTo("make", errno);
  unlink(path.c_str());
  descriptor_ = {new int(descriptor), [](const int *open) {
                   close(*open);
                   delete open;
                 }};
  // A claim that fails would first fill the disk, for other programs too.
  if (struct statvfs disk{}; fstatvfs(descriptor, &disk) == 0 && disk.f_blocks > 0 &&
                             static_cast<uint64_t>(bytes) > disk.f_bavail * disk.f_frsize)
    failTo("make", ENOSPC);
  claim(0, bytes);
}

void TemporaryFile::claim(int64_t offset, int64_t bytes) const {
  int error = EINTR;
  while (error == EINTR)
    error = posix_fallocate(*descriptor_, offset, bytes);
  if (error != 0)
    failTo("make room for", error);
}

void TemporaryFile::write(int64_t offset, std::span<const std::byte> bytes) const {
  if (int error = moveAll(pwrite, *descriptor_, bytes, offset))
    failTo("write", error);
}

void TemporaryFile::read(int64_t offset, std::span<std::byte> bytes) const {
  if (int error = moveAll(pread, *descriptor_, bytes, offset))
    failTo("read", error);
}

void TemporaryFile::discard(int64_t offset, int64_t bytes) const {
  // A file system that has no holes writes the bytes in vain, and no harm is done.
  if (fallocate(*descriptor_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, bytes) == 0)
    claim(offset, bytes);
}

std::shared_ptr<std::byte> TemporaryFile::map(int64_t alignment) const {
  size_t reservedBytes = bytes_ + alignment;
  void *reserved = mmap(nullptr, reservedBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (reserved == MAP_FAILED)
    failTo("map", errno);
  void *start = reserved;
  size_t space = reservedBytes;
  std::align(alignment, bytes_, start, space);
  std::shared_ptr<std::byte> mapping(static_cast<std::byte *>(start),
                                     [=](std::byte *) { munmap(reserved, reservedBytes); });
  if (mmap(start, bytes_, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, *descriptor_, 0) ==
      MAP_FAILED)
    failTo("map", errno);
  return mapping;
}

void TemporaryFile::failTo(std::string_view action, int error) const {
  fail(ErrorCode::Io, "cannot {} a file of {} for {} in {}: {}; TMPDIR names the folder", action,
       formatBytes(bytes_), purpose_, quote(folder_), std::generic_category().message(error));
}

} // namespace ingot
