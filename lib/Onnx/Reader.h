// The two files that know protobuf.
#pragma once

#include "Onnx/Definitions.h"
#include "Support/Files.h"

namespace onnx {
class TensorProto;
}

namespace ingot::onnx {

ModelDef readModel(const std::string &path);

/// Reads the tensors of one file. External data is mapped, each file once, and not copied.
class TensorReader {
public:
  explicit TensorReader(const std::string &modelPath);

  /// Takes the message's bytes, so that the weights are never held twice.
  Tensor read(::onnx::TensorProto &proto);

private:
  Tensor readExternal(const ::onnx::TensorProto &proto, const Type &type);

  std::string folder_;
  std::map<std::string, MappedFile> mapped_;
};

} // namespace ingot::onnx
