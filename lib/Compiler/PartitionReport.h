#pragma once

#include "Compiler/Partition.h"

namespace ingot {

/// Writes the table and the DOT file, if `context` asks for them.
void dumpPartition(const std::string &name, const Partition &partition, const Devices &devices,
                   const CompilationContext &context);

} // namespace ingot
