#pragma once

#include <cstdint>
#include <string>

namespace llvm {
class Target;
}

namespace ingot::cpu {

enum class Architecture : uint8_t { X86, AArch64, Arm };

std::string nativeTriple();

/// Where code will run, apart from the processor's features. The default is this process.
struct Platform {
  std::string triple = nativeTriple();
  /// "soft", "softfp", "hard", or empty for what the triple implies.
  std::string floatAbi;
  /// LLVM's name for a calling convention, or empty for the usual one.
  std::string abi;
  bool isPositionIndependent = true;

  /// Throws if the fields do not go together.
  void check() const;
  /// Throws unless Ingot has kernels for the triple, and its objects are ELF.
  Architecture architecture() const;
  bool isLinux() const;
  int pointerBits() const;
  /// LLVM's, set up on first use.
  const llvm::Target &codeGenerator() const;
};

} // namespace ingot::cpu
