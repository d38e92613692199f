#pragma once

#include "Support/Files.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>

namespace ingot {

/// An empty folder that is removed with the object.
class ScratchFolder {
public:
  ScratchFolder() { EXPECT_NE(mkdtemp(path_.data()), nullptr); }
  ScratchFolder(const ScratchFolder &) = delete;
  ScratchFolder &operator=(const ScratchFolder &) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string &path() const { return path_; }
  std::string operator/(const std::string &name) const { return path_ + "/" + name; }

  /// Returns the new file's path.
  std::string write(const std::string &name, std::string_view content) const {
    writeFileAtomically(*this / name, content);
    return *this / name;
  }

private:
  std::string path_ = testing::TempDir() + "ingot-XXXXXX";
};

} // namespace ingot
