#include "CPU/Jit.h"

#include "Support/Errors.h"

#include <llvm/ExecutionEngine/Orc/LLJIT.h>

namespace ingot::cpu {
namespace {

void check(llvm::Error error) {
  if (error)
    fail(ErrorCode::Internal, "cannot load generated code: {}", llvm::toString(std::move(error)));
}

template <typename T>
T checked(llvm::Expected<T> result) {
  check(result.takeError());
  return std::move(*result);
}

} // namespace

LoadedCode loadObjects(const std::map<std::string, std::string> &objects) {
  // Kernels import nothing, so none of the process's symbols are on offer.
  std::shared_ptr<llvm::orc::LLJIT> jit =
      checked(llvm::orc::LLJITBuilder()
                  .setLinkProcessSymbolsByDefault(false)
                  .setPlatformSetUp(llvm::orc::setUpInactivePlatform)
                  .create());
  LoadedCode code{.owner = jit};
  for (const auto &[symbol, object] : objects) {
    check(jit->addObjectFile(llvm::MemoryBuffer::getMemBufferCopy(object, symbol)));
    code.entryPoints[symbol] = checked(jit->lookup(symbol)).toPtr<EntryPoint>();
  }
  return code;
}

} // namespace ingot::cpu
