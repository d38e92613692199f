#pragma once

#include "ingot/Graph.h"

#include <map>

namespace ingot {

/// Reads an ONNX file or a saved graph into a function called `name`. `inputTypes` gives the kind
/// and shape of each input whose dimensions the file leaves open.
Function loadModel(const std::string &name, const std::string &path,
                   const std::map<std::string, Type> &inputTypes = {});

} // namespace ingot
