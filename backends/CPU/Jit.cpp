#include "CPU/Jit.h"

#include "CPU/Platform.h"
#include "CPU/Profilers.h"
#include "Support/Errors.h"

#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/ExecutionEngine/Orc/RTDyldObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/SectionMemoryManager.h>
#include <llvm/ObjCopy/ConfigManager.h>
#include <llvm/ObjCopy/ObjCopy.h>

#include <mutex>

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

/// LLVM's listeners work with its older linker only.
std::unique_ptr<llvm::orc::ObjectLayer> linkerForProfilers(llvm::orc::ExecutionSession &session,
                                                           const llvm::Triple &) {
  auto linker = std::make_unique<llvm::orc::RTDyldObjectLinkingLayer>(
      session, [] { return std::make_unique<llvm::SectionMemoryManager>(); });
  for (llvm::JITEventListener *profiler : profilers())
    linker->registerJITEventListener(*profiler);
  return linker;
}

std::shared_ptr<llvm::orc::LLJIT> makeJit() {
  Platform().codeGenerator(); // The JIT needs it set up, even if it only links.
  llvm::orc::LLJITBuilder builder;
  // Kernels import nothing, so none of the process's symbols are on offer.
  builder.setLinkProcessSymbolsByDefault(false).setPlatformSetUp(llvm::orc::setUpInactivePlatform);
  if (!profilers().empty())
    builder.setObjectLinkingLayerCreator(linkerForProfilers);
  return checked(builder.create());
}

/// A listener takes a function's name from its object file.
std::string renamed(const std::string &object, const std::string &symbol, const std::string &name) {
  llvm::objcopy::ConfigManager config;
  config.Common.SymbolsToRename[symbol] = name;
  std::string result;
  llvm::raw_string_ostream stream(result);
  check(llvm::objcopy::executeObjcopyOnBinary(
      config, *checked(llvm::object::createBinary({object, symbol})), stream));
  return result;
}

void keepForever(std::shared_ptr<const void> code) {
  static std::mutex mutex;
  static std::vector<std::shared_ptr<const void>> kept;
  std::lock_guard lock(mutex);
  kept.push_back(std::move(code));
}

} // namespace

LoadedCode loadObjects(const std::map<std::string, std::string> &objects,
                       const std::map<std::string, std::string> &labels) {
  std::shared_ptr<llvm::orc::LLJIT> jit = makeJit();
  if (writesPerfMap())
    keepForever(jit);
  LoadedCode code{.owner = jit};
  for (const auto &[symbol, object] : objects) {
    bool isLabelled = !profilers().empty() && labels.contains(symbol);
    const std::string &name = isLabelled ? labels.at(symbol) : symbol;
    check(jit->addObjectFile(llvm::MemoryBuffer::getMemBufferCopy(
        isLabelled ? renamed(object, symbol, name) : object, symbol)));
    code.entryPoints[symbol] = checked(jit->lookup(name)).toPtr<EntryPoint>();
  }
  return code;
}

} // namespace ingot::cpu
