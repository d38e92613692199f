#pragma once

#include <string>

namespace llvm {
class Target;
}

namespace ingot::cpu {

/// LLVM's code generator for this machine's architecture, set up on first use.
const llvm::Target &nativeCodeGenerator();
std::string nativeTriple();

} // namespace ingot::cpu
