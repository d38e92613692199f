#include "Support/Files.h"

#include "Support/Errors.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <filesystem>
#include <system_error>

namespace ingot {
namespace {

[[noreturn]] void failWithErrno(std::string_view action, const std::string &path,
                                int code = errno) {
  fail(ErrorCode::Io, "{}: cannot {}: {}", path, action, std::generic_category().message(code));
}

class Descriptor {
public:
  Descriptor(const std::string &path, int flags)
      : number_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {}
  Descriptor(const Descriptor &) = delete;
  Descriptor &operator=(const Descriptor &) = delete;
  ~Descriptor() {
    if (isOpen())
      close(number_);
  }

  bool isOpen() const { return number_ >= 0; }
  int number() const { return number_; }

  bool writeAll(std::string_view content) const {
    while (!content.empty()) {
      ssize_t written = write(number_, content.data(), content.size());
      if (written < 0)
        return false;
      content.remove_prefix(written);
    }
    return true;
  }

private:
  int number_;
};

struct Unmap {
  size_t size;
  void operator()(void *mapping) const { munmap(mapping, size); }
};

/// A pipe or a device such as /dev/stdout, which is written to and never replaced.
bool isStream(const std::string &path) {
  std::error_code ignored;
  return std::filesystem::is_other(path, ignored);
}

/// The file that `path` leads to, so that replacing it leaves a symbolic link in place.
std::filesystem::path resolve(const std::string &path) {
  std::error_code error;
  auto resolved = std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  if (error)
    failWithErrno("write", path, error.value());
  return resolved;
}

} // namespace

std::string readFile(const std::string &path) {
  Descriptor file(path, O_RDONLY);
  if (!file.isOpen())
    failWithErrno("open", path);
  std::string content;
  std::array<char, 1 << 16> chunk;
  while (ssize_t count = read(file.number(), chunk.data(), chunk.size())) {
    if (count < 0)
      failWithErrno("read", path);
    content.append(chunk.data(), count);
  }
  return content;
}

void writeFileAtomically(const std::string &path, std::string_view content) {
  if (isStream(path)) {
    if (Descriptor stream(path, O_WRONLY); !stream.isOpen() || !stream.writeAll(content))
      failWithErrno("write", path);
    return;
  }
  static std::atomic<unsigned> serial;
  std::filesystem::path target = resolve(path);
  std::string draft = target.parent_path() / fmt::format(".ingot-{}-{}.tmp", getpid(), serial++);
  Descriptor file(draft, O_WRONLY | O_CREAT | O_EXCL);
  if (!file.isOpen())
    failWithErrno("write", path);
  if (!file.writeAll(content) || fsync(file.number()) != 0 ||
      rename(draft.c_str(), target.c_str()) != 0) {
    int cause = errno;
    unlink(draft.c_str());
    failWithErrno("write", path, cause);
  }
}

void requireWritable(const std::string &path) {
  if (isStream(path))
    return;
  std::filesystem::path target = resolve(path);
  if (std::filesystem::is_directory(target))
    failWithErrno("write", path, EISDIR);
  if (access(target.parent_path().c_str(), W_OK) != 0)
    failWithErrno("write", path);
}

MappedFile mapFile(const std::string &path) {
  Descriptor file(path, O_RDONLY | O_NONBLOCK);
  struct stat status{};
  if (!file.isOpen() || fstat(file.number(), &status) != 0)
    failWithErrno("open", path);
  if (!S_ISREG(status.st_mode))
    fail(ErrorCode::Io, "{}: is not a regular file", path);
  size_t size = status.st_size;
  if (size == 0)
    return {};
  void *start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0);
  if (start == MAP_FAILED)
    failWithErrno("map", path);
  return {{static_cast<const char *>(start), size}, std::shared_ptr<void>(start, Unmap{size})};
}

bool isFileMapping(const std::shared_ptr<const void> &memory) {
  return std::get_deleter<Unmap>(memory);
}

} // namespace ingot
