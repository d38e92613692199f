#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace llvm {
class Module;
}

namespace ingot::bundle {

/// Notes the size of each function's frame while LLVM compiles a module.
class StackMeter {
public:
  explicit StackMeter(llvm::Module &module);
  StackMeter(const StackMeter &) = delete;
  StackMeter &operator=(const StackMeter &) = delete;

  /// Nothing recurses, and kernels do not call each other. So a run needs at most the frames of the
  /// whole driver and the largest kernel's, and then those of the C compiler's helpers.
  int64_t mostBytes() const;

private:
  class Listener;

  std::map<std::string, int64_t> driverFrames_;
  int64_t largestKernelFrame_ = 0;
};

} // namespace ingot::bundle
