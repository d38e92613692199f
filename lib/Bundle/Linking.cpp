#include "Bundle/Linking.h"

#include "Bundle/Driver.h"
#include "Bundle/StackMeter.h"
#include "CPU/CodeGenerator.h"
#include "Support/Errors.h"
#include "Support/Files.h"

#include <glog/logging.h>
#include <llvm/AsmParser/Parser.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Object/ObjectFile.h>
#include <llvm/Support/FileUtilities.h>
#include <llvm/Support/Program.h>
#include <llvm/Support/SourceMgr.h>

namespace ingot::bundle {
namespace {

/// The C compiler's own helpers, such as those for soft floats, start with two underscores.
void requireSelfContained(const std::string &object) {
  auto file = llvm::cantFail(llvm::object::ObjectFile::createObjectFile({object, "bundle"}));
  for (const llvm::object::SymbolRef &symbol : file->symbols()) {
    llvm::StringRef name = llvm::cantFail(symbol.getName());
    if ((llvm::cantFail(symbol.getFlags()) & llvm::object::SymbolRef::SF_Undefined) != 0 &&
        !name.starts_with("__") && name != "_GLOBAL_OFFSET_TABLE_")
      fail(ErrorCode::Unsupported, "on this target, the kernels would need the C library's {}",
           name.str());
  }
}

class TemporaryFile {
public:
  TemporaryFile() {
    if (std::error_code error = llvm::sys::fs::createTemporaryFile("ingot", "", path_))
      fail(ErrorCode::Io, "cannot make a temporary file: {}", error.message());
    remover_.setFile(path_);
  }

  std::string path() const { return std::string(path_); }

private:
  llvm::SmallString<0> path_;
  llvm::FileRemover remover_;
};

} // namespace

LinkedObject linkObject(const Layout &layout, std::span<const Variant> variants,
                        const DumpConfig &dumps) {
  llvm::LLVMContext context;
  llvm::SMDiagnostic problem;
  std::unique_ptr<llvm::Module> module =
      llvm::parseAssemblyString(driverText(layout, variants), problem, context);
  CHECK(module) << problem.getMessage().str() << " in " << problem.getLineContents().str();
  module->setSourceFileName(layout.manifest.entry);

  std::map<std::string, std::string_view> kernels;
  for (const Variant &variant : variants)
    kernels.insert(variant.bitcode.begin(), variant.bitcode.end());
  llvm::Linker linker(*module);
  for (const auto &[name, bitcode] : kernels) {
    CHECK(!linker.linkInModule(llvm::cantFail(llvm::parseBitcodeFile({bitcode, name}, context))));
    module->getFunction(name)->setLinkage(llvm::GlobalValue::InternalLinkage);
  }
  // No identifier has a dot, so the user's names are then free.
  for (llvm::GlobalValue &global : module->global_values())
    if (!global.isDeclaration())
      global.setName("ingot." + global.getName().str());
  for (const auto &[inDriver, exported] : exportsFor(layout))
    module->getNamedValue("ingot." + inDriver)->setName(exported);
  CHECK(!llvm::verifyModule(*module, &llvm::errs()));

  std::optional<StackMeter> meter;
  if (variants[0].target.isMicrocontroller)
    meter.emplace(*module);
  std::string object = cpu::compileModule(*module, baselineOf(variants[0].target), dumps);
  requireSelfContained(object);
  return {std::move(object), meter ? std::optional(meter->mostBytes()) : std::nullopt};
}

std::string linkSharedLibrary(std::string_view object) {
  TemporaryFile input, output, log;
  writeFileAtomically(input.path(), object);
  std::string linker = INGOT_LLVM_TOOLS "/ld.lld";
  std::string logPath = log.path();
  std::string cause;
  if (llvm::sys::ExecuteAndWait(
          linker, {linker, "-shared", "--no-undefined", input.path(), "-o", output.path()},
          std::nullopt, {std::nullopt, logPath, logPath}, 0, 0, &cause) != 0)
    fail(ErrorCode::Io, "-emit-shared: cannot link with {}: {}{}", linker, cause,
         llvm::StringRef(readFile(logPath)).split('\n').first.str());
  return readFile(output.path());
}

} // namespace ingot::bundle
