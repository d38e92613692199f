#pragma once

#include "ingot/Tensor.h"

#include <mutex>
#include <optional>
#include <set>

namespace ingot {

/// Images in a folder for each class.
class ImageFolder {
public:
  /// The classes are numbered in the order of their names, or else as in `classNames`. All ranks
  /// list it together.
  explicit ImageFolder(std::string path, const std::vector<std::string> &classNames = {});

  const std::string &path() const { return path_; }
  const std::vector<std::string> &classNames() const { return classNames_; }
  int64_t size() const { return std::ssize(images_); }
  int64_t labelOf(int64_t index) const { return images_[index].label; }

  /// Nothing if it cannot be read, which is logged the first time. Any thread may call it.
  std::optional<Tensor> read(int64_t index) const;
  [[noreturn]] void failAsUnreadable() const;

private:
  struct Image {
    std::string file;
    int64_t label;
  };

  std::string path_;
  std::vector<std::string> classNames_;
  std::vector<Image> images_;
  mutable std::mutex mutex_;
  mutable std::set<int64_t> damaged_;
};

} // namespace ingot
