#pragma once

#include <string>

namespace ingot::gpu {

/// A driver's shared library. It stays loaded until the process ends.
class DriverLibrary {
public:
  /// Throws Unsupported if it is missing.
  explicit DriverLibrary(const char *name);

  template <typename Function>
  void find(Function *&function, const char *symbol) const {
    function = reinterpret_cast<Function *>(addressOf(symbol));
  }

  /// Whether a parent process loaded it. Its threads are then gone, and a call to it could hang.
  bool isInherited() const;
  void refuseIfInherited() const;

private:
  void *addressOf(const char *symbol) const;

  std::string name_;
  void *handle_;
  int generation_;
};

} // namespace ingot::gpu
