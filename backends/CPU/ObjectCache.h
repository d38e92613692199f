#pragma once

#include "Support/FunctionRef.h"

#include <string>

namespace ingot::cpu {

/// Compiled kernels in a folder, which processes may share.
class ObjectCache {
public:
  /// An empty `folder` keeps nothing. Throws if the folder cannot be made.
  explicit ObjectCache(std::string folder);

  /// Compiles and stores the object if it is absent or damaged.
  std::string get(const std::string &symbol, FunctionRef<std::string()> compile) const;

private:
  std::string folder_;
};

} // namespace ingot::cpu
