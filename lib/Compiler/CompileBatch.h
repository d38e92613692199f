#pragma once

#include "Compiler/Compile.h"

namespace ingot {

/// Compiles `function` for `count` requests at once, as `ArtifactFor` asks. Only a count of 1
/// writes the dumps.
Artifact compileBatch(Function function, size_t count, const std::string &backendName,
                      CompilationContext context);

} // namespace ingot
