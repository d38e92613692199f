#include "Training/CheckpointFolder.h"

#include "Support/Errors.h"

#include <fcntl.h>
#include <glog/logging.h>
#include <sys/file.h>
#include <unistd.h>

#include <charconv>
#include <map>

namespace ingot {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view prefix = "ingot-checkpoint-";
constexpr const char *latestName = "latest";
constexpr const char *draftName = ".ingot-draft";

/// By their serial numbers.
std::map<uint32_t, fs::path> checkpointsIn(const fs::path &folder) {
  std::map<uint32_t, fs::path> found;
  for (const fs::directory_entry &entry : fs::directory_iterator(folder)) {
    std::string name = entry.path().filename();
    const char *end = name.data() + name.size();
    if (uint32_t serial = 0; name.starts_with(prefix) &&
                             std::from_chars(name.data() + prefix.size(), end, serial).ptr == end)
      found[serial] = entry.path();
  }
  return found;
}

void sync(const fs::path &path) {
  int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  // Some file systems cannot sync a folder.
  std::error_code error(file < 0 || (fsync(file) != 0 && errno != EINVAL) ? errno : 0,
                        std::generic_category());
  if (file >= 0)
    close(file);
  if (error)
    throw fs::filesystem_error("sync", path, error);
}

template <typename Work>
auto reportingFailures(std::string_view action, const fs::path &folder, Work work) {
  try {
    return work();
  } catch (const fs::filesystem_error &error) {
    fail(ErrorCode::Io, "{}: cannot {}: {}", folder.string(), action, error.code().message());
  }
}

} // namespace

CheckpointFolder::CheckpointFolder(fs::path path)
    : path_(std::move(path)), lock_(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  if (lock_ < 0)
    fail(ErrorCode::Io, "{}: cannot open: {}", path_.string(),
         std::generic_category().message(errno));
  flock(lock_, LOCK_EX); // Where there are no locks, one writer at a time is still safe.
}

CheckpointFolder::~CheckpointFolder() { close(lock_); }

std::optional<fs::path> CheckpointFolder::latest() const {
  return reportingFailures("list", path_, [&]() -> std::optional<fs::path> {
    if (fs::exists(path_ / latestName))
      return path_ / latestName;
    std::map<uint32_t, fs::path> all = checkpointsIn(path_); // A copy may have lost the link.
    return all.empty() ? std::nullopt : std::optional(all.rbegin()->second);
  });
}

void CheckpointFolder::replace(FunctionRef<void(const fs::path &)> fill) const {
  reportingFailures("write a checkpoint", path_, [&] {
    fs::path draft = path_ / draftName;
    fs::remove_all(draft); // That of a writer who was killed.
    fs::create_directory(draft);
    try {
      fill(draft);
      for (const fs::directory_entry &file : fs::directory_iterator(draft))
        sync(file);
      sync(draft);
    } catch (...) {
      std::error_code ignored;
      fs::remove_all(draft, ignored);
      throw;
    }

    std::map<uint32_t, fs::path> older = checkpointsIn(path_);
    std::string name = fmt::format("{}{}", prefix, older.empty() ? 1 : older.rbegin()->first + 1);
    fs::rename(draft, path_ / name);
    sync(path_);
    pointLatestAt(name);
    sync(path_);
    for (const auto &numbered : older)
      fs::remove_all(numbered.second);
  });
}

void CheckpointFolder::pointLatestAt(const fs::path &name) const {
  fs::path latest = path_ / latestName;
  fs::path draft = path_ / draftName;
  // A copy may have followed the link. The folder leaves in one step, as a part of it must not
  // stay.
  if (fs::is_directory(fs::symlink_status(latest))) {
    if (!fs::exists(latest / "checkpoint.json"))
      fail(ErrorCode::Io, "{}: is no checkpoint, and is in the way", latest.string());
    fs::rename(latest, draft);
    fs::remove_all(draft);
  }
  std::error_code error;
  fs::create_directory_symlink(name, draft, error);
  if (!error)
    return fs::rename(draft, latest);
  fs::remove(latest);
  LOG_FIRST_N(WARNING, 1) << latest.string() << ": cannot make this link: " << error.message();
}

} // namespace ingot
