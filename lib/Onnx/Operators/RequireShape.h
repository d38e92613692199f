#pragma once

#include "Onnx/Call.h"

namespace ingot::onnx {

/// `name` is the operand's in the specification.
inline void requireShape(std::string_view name, Value x, const Shape &shape) {
  require(x.shape() == shape, "{} has the shape {}, and needs {}", name, toString(x.shape()),
          toString(shape));
}

inline void requireBroadcastsTo(std::string_view name, Value x, const Shape &shape) {
  require(broadcastShapes(x.shape(), shape) == shape,
          "{} has the shape {}, and must broadcast to {}", name, toString(x.shape()),
          toString(shape));
}

} // namespace ingot::onnx
