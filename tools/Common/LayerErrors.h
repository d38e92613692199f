#pragma once

#include "Common/ModelOptions.h"
#include "Common/Tool.h"

namespace ingot {

/// For -compare-layers: each named tensor's relative error against the fp32 Interpreter, worst
/// first, under the keys `tensor`, `layer` and `error`.
Json compareLayers(const Function &function, const NamedTensors &inputs,
                   const ModelOptions &options);

std::string layerErrorTable(const Json &rows);

} // namespace ingot
