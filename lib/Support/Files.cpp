#include "Support/Files.h"

#include "Support/Errors.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <deque>
#include <filesystem>
#include <mutex>
#include <optional>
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

/// Holds back the signals that ask a process to end, whichever thread they reach, while it lives.
class PostponedSignals {
public:
  PostponedSignals() : lock_(mutex) {
    struct sigaction note{};
    note.sa_handler = [](int number) { received = number; };
    note.sa_flags = SA_RESTART;
    for (auto &[number, before] : actions_)
      sigaction(number, &note, &before);
  }
  PostponedSignals(const PostponedSignals &) = delete;
  PostponedSignals &operator=(const PostponedSignals &) = delete;
  ~PostponedSignals() {
    for (auto &[number, before] : actions_)
      sigaction(number, &before, nullptr);
    if (int number = received.exchange(0))
      kill(getpid(), number);
  }

private:
  static inline std::mutex mutex;
  static inline std::atomic<int> received = 0;

  std::lock_guard<std::mutex> lock_;
  std::array<std::pair<int, struct sigaction>, 3> actions_ = {
      {{SIGHUP, {}}, {SIGINT, {}}, {SIGTERM, {}}}};
};

/// A file that will replace another. Where the file system allows, it has no name while it is
/// written, so that a process which is killed leaves nothing behind.
class Draft {
public:
  explicit Draft(const std::string &path)
      : path_(path), target_(resolve(path)), replaced_(target_, O_PATH) {
    static std::atomic<unsigned> serial;
    name_ = target_.parent_path() / fmt::format(".ingot-{}-{}.tmp", getpid(), serial++);
    requireWritable(path);
    file_.emplace(target_.parent_path(), O_WRONLY | O_TMPFILE);
    if (access(descriptorPath().c_str(), F_OK) != 0)
      hasName_ = file_.emplace(name_, O_WRONLY | O_CREAT | O_EXCL).isOpen();
    require(file_->isOpen());
  }
  Draft(const Draft &) = delete;
  Draft &operator=(const Draft &) = delete;
  ~Draft() {
    if (hasName_)
      unlink(name_.c_str());
  }

  void write(std::string_view content) const {
    require(file_->writeAll(content) && fsync(file_->number()) == 0);
  }

  void takeName() {
    require(hasName_ || linkat(AT_FDCWD, descriptorPath().c_str(), AT_FDCWD, name_.c_str(),
                               AT_SYMLINK_FOLLOW) == 0);
    hasName_ = true;
  }

  void replaceTarget() {
    require(rename(name_.c_str(), target_.c_str()) == 0);
    hasName_ = false;
  }

private:
  std::string descriptorPath() const { return fmt::format("/proc/self/fd/{}", file_->number()); }

  void require(bool succeeded) const {
    if (!succeeded)
      failWithErrno("write", path_);
  }

  std::string path_;
  std::filesystem::path target_, name_;
  /// While this is open, renaming does not wait for the old file's blocks to be freed.
  Descriptor replaced_;
  std::optional<Descriptor> file_;
  bool hasName_ = false;
};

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
  if (!isStream(path))
    return writeFilesAtomically({{path, content}});
  if (Descriptor stream(path, O_WRONLY); !stream.isOpen() || !stream.writeAll(content))
    failWithErrno("write", path);
}

void writeFilesAtomically(const std::map<std::string, std::string_view> &files) {
  std::deque<Draft> drafts;
  for (const auto &[path, content] : files)
    drafts.emplace_back(path).write(content);
  std::optional<PostponedSignals> postponed;
  if (drafts.size() > 1)
    postponed.emplace();
  for (Draft &draft : drafts)
    draft.takeName();
  for (Draft &draft : drafts)
    draft.replaceTarget();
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

void makeFolder(const std::string &path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error)
    failWithErrno("make the folder", path, error.value());
}

void requireWritableFolder(const std::string &path) {
  std::filesystem::path existing = resolve(path);
  while (access(existing.c_str(), F_OK) != 0 && errno == ENOENT)
    existing = existing.parent_path();
  if (access((existing / ".").c_str(), W_OK) != 0)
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
