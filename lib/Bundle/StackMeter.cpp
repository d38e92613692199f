#include "Bundle/StackMeter.h"

#include <llvm/IR/DiagnosticHandler.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/Module.h>

#include <algorithm>

namespace ingot::bundle {

class StackMeter::Listener final : public llvm::DiagnosticHandler {
public:
  explicit Listener(StackMeter &meter) : meter_(meter) {}

  bool handleDiagnostics(const llvm::DiagnosticInfo &diagnostic) override {
    const auto *frame = llvm::dyn_cast<llvm::DiagnosticInfoStackSize>(&diagnostic);
    if (!frame)
      return false;
    auto bytes = static_cast<int64_t>(frame->getStackSize());
    // Only kernels name their processor.
    if (frame->getFunction().hasFnAttribute("target-cpu"))
      meter_.largestKernelFrame_ = std::max(meter_.largestKernelFrame_, bytes);
    else
      meter_.driverFrames_[frame->getFunction().getName().str()] = bytes;
    return true;
  }

private:
  StackMeter &meter_;
};

StackMeter::StackMeter(llvm::Module &module) {
  for (llvm::Function &function : module)
    if (!function.isDeclaration())
      function.addFnAttr("warn-stack-size", "0");
  module.getContext().setDiagnosticHandler(std::make_unique<Listener>(*this));
}

int64_t StackMeter::mostBytes() const {
  int64_t total = largestKernelFrame_;
  for (const auto &[name, bytes] : driverFrames_)
    total += bytes;
  return total;
}

} // namespace ingot::bundle
