#pragma once

#include "Onnx/Call.h"

namespace ingot::onnx {

Outputs determinant(Call &call);

} // namespace ingot::onnx
