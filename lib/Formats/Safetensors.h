#pragma once

#include "ingot/Tensor.h"

#include <map>

namespace ingot {

/// The tensors are read-only views of the mapped file, which they keep mapped.
std::map<std::string, Tensor> readSafetensors(const std::string &path);

void writeSafetensors(const std::string &path, const std::map<std::string, Tensor> &tensors);

} // namespace ingot
