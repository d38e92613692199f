// From LLVM IR to machine code.
#pragma once

#include "CPU/Emitter.h"

namespace ingot::cpu {

/// One finished kernel, as LLVM IR.
class KernelModule {
public:
  /// Takes over the emitter's function. The emitter must outlive this object.
  explicit KernelModule(Emitter &emitter);

  /// Named after the code and its target, so equal kernels have equal symbols.
  const std::string &symbol() const { return symbol_; }

  /// Optimizes the kernel, and returns it as an object file.
  std::string compile(const DumpConfig &dumps);
  /// The same, as bitcode to link with others.
  std::string bitcode();

private:
  llvm::Module &module_;
  const Target &target_;
  std::string symbol_;
};

/// An object file for a module that needs no optimizing.
std::string compileModule(llvm::Module &module, const Target &target, const DumpConfig &dumps);

} // namespace ingot::cpu
