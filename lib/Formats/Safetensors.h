#pragma once

#include "ingot/Tensor.h"

#include <map>

namespace ingot {

/// The tensors are read-only views of the mapped file, which they keep mapped.
std::map<std::string, Tensor> readSafetensors(const std::string &path);

void writeSafetensors(const std::string &path, const std::map<std::string, Tensor> &tensors);

/// For a file that is written one tensor at a time: the elements follow `header` in this order.
struct SafetensorsLayout {
  std::string header;
  std::vector<std::string> order;
};
SafetensorsLayout layOutSafetensors(const std::map<std::string, Type> &types);

} // namespace ingot
