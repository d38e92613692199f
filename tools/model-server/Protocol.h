// The messages of the KServe v2 protocol, with Triton's binary tensors.
#pragma once

#include "Common/Tool.h"
#include "ModelServer/Http.h"
#include "Models/Model.h"
#include "ingot/Signature.h"

namespace ingot::server {

/// What clients may know of one version of a model.
struct ModelInfo {
  std::string name;
  std::string version;
  std::string platform;
  std::vector<onnx::PortDef> inputs, outputs;
};

struct InferRequest {
  struct Output {
    std::string name;
    bool isBinary = false;
  };

  std::optional<std::string> id;
  /// As the HostManager takes it. A request without one comes after all that have one.
  int64_t priority = std::numeric_limits<int64_t>::max();
  std::optional<Clock::time_point> deadline;
  NamedTensors inputs;
  std::vector<Output> outputs;
};

/// Such as "FP32". Throws if the protocol has no name for it.
std::string_view datatypeOf(ElemKind kind);

/// `jsonBytes` is the header Inference-Header-Content-Length. The exchange gives up its body, and
/// is charged for the tensors.
InferRequest decodeRequest(const ModelInfo &model, Exchange &exchange,
                           std::optional<size_t> jsonBytes);

/// The most memory that a network's outputs and their response can take.
int64_t responseBytes(const InferRequest &request, const std::vector<Port> &outputs);

Response encodeResponse(const ModelInfo &model, const InferRequest &request,
                        const NamedTensors &outputs);

Json metadataOf(const ModelInfo &model, const std::vector<std::string> &versions);
/// In the form of Triton's model configuration.
Json configOf(const ModelInfo &model);

} // namespace ingot::server
