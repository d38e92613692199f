#pragma once

#include <string>
#include <string_view>

namespace ingot {

/// A private copy of a shared library. Its file may be replaced meanwhile, and loaded again.
class SharedLibrary {
public:
  explicit SharedLibrary(std::string_view image);
  SharedLibrary(const SharedLibrary &) = delete;
  SharedLibrary &operator=(const SharedLibrary &) = delete;
  ~SharedLibrary();

  const void *symbol(const std::string &name) const;

private:
  void *handle_ = nullptr;
};

} // namespace ingot
