#include "TrainBench/ImageFolder.h"

#include "Common/Ranks.h"
#include "Formats/Image.h"
#include "Support/Errors.h"

#include <glog/logging.h>

#include <algorithm>
#include <filesystem>

namespace ingot {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> listClasses(const std::string &path) {
  std::vector<std::string> names;
  try {
    for (const fs::directory_entry &entry : fs::directory_iterator(path))
      if (std::string name = entry.path().filename();
          entry.is_directory() && !name.starts_with('.') && name != "__MACOSX")
        names.push_back(name);
  } catch (const fs::filesystem_error &error) {
    fail(ErrorCode::Io, "{}: cannot list: {}", path, error.code().message());
  }
  if (names.empty())
    fail(ErrorCode::InvalidArgument, "{}: must hold a folder of images for each class", path);
  std::ranges::sort(names);
  return names;
}

} // namespace

ImageFolder::ImageFolder(std::string path, const std::vector<std::string> &classNames)
    : path_(std::move(path)) {
  std::vector<std::string> present = listClasses(path_);
  classNames_ = classNames.empty() ? present : classNames;
  for (const std::string &name : present) {
    auto known = std::ranges::find(classNames_, name);
    if (known == classNames_.end())
      fail(ErrorCode::InvalidArgument, "{}: the class {} is not in the training data", path_,
           quote(name));
    for (std::string &file : listImages(fs::path(path_) / name))
      images_.push_back({std::move(file), known - classNames_.begin()});
  }
  if (double most = mostOfRanks(static_cast<double>(size())); most != static_cast<double>(size()))
    fail(ErrorCode::InvalidArgument, "{}: has {} images for this rank, and {} for another", path_,
         size(), most);
}

std::optional<Tensor> ImageFolder::read(int64_t index) const try {
  return readImage(images_[index].file);
} catch (const Error &error) {
  if (error.code() == ErrorCode::OutOfMemory) // Another run might have read it.
    throw;
  std::lock_guard lock(mutex_);
  LOG_IF(WARNING, damaged_.insert(index).second) << "skipping " << error.what();
  return std::nullopt;
}

void ImageFolder::failAsUnreadable() const {
  fail(ErrorCode::InvalidFile, "{}: none of its images can be read", path_);
}

} // namespace ingot
