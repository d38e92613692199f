#include "ModelServer/Protocol.h"

#include "ModelServer/RequestJson.h"
#include "Support/Arithmetic.h"
#include "Tensor/Bytes.h"
#include "Tensor/Elements.h"

#include <algorithm>

namespace ingot::server {
namespace {

using onnx::PortDef;

constexpr size_t mostRank = 32;

struct Datatype {
  ElemKind kind;
  std::string_view name;
};

constexpr Datatype datatypes[] = {
    {ElemKind::Bool, "BOOL"},  {ElemKind::U8, "UINT8"},   {ElemKind::U16, "UINT16"},
    {ElemKind::U32, "UINT32"}, {ElemKind::U64, "UINT64"}, {ElemKind::I8, "INT8"},
    {ElemKind::I16, "INT16"},  {ElemKind::I32, "INT32"},  {ElemKind::I64, "INT64"},
    {ElemKind::F16, "FP16"},   {ElemKind::BF16, "BF16"},  {ElemKind::F32, "FP32"},
    {ElemKind::F64, "FP64"}};

/// An open dimension is -1, and so is the whole of a shape of unknown rank.
Shape declaredShape(const PortDef &port) {
  if (!port.dimensions)
    return {-1};
  Shape shape;
  for (const onnx::Dimension &dimension : *port.dimensions)
    shape.push_back(std::holds_alternative<int64_t>(dimension) ? std::get<int64_t>(dimension) : -1);
  return shape;
}

std::string declaredDatatype(const PortDef &port) {
  return std::string(port.kind ? datatypeOf(*port.kind) : "INVALID");
}

// Requests

const Json &required(const Json *member, std::string_view key) {
  if (!member)
    fail(ErrorCode::InvalidArgument, "{} is missing", quote(key));
  return *member;
}

const PortDef &portNamedBy(const Json &item, const std::vector<PortDef> &ports,
                           std::string_view role) {
  if (!item.is_object() || !findString(item, "name"))
    fail(ErrorCode::InvalidArgument, "each {} must be an object with a \"name\"", role);
  auto name = item.at("name").get<std::string>();
  auto port = std::ranges::find(ports, name, &PortDef::name);
  if (port == ports.end()) {
    std::vector<std::string> names;
    for (const PortDef &other : ports)
      names.push_back(quote(other.name));
    fail(ErrorCode::InvalidArgument, "the model has no {} {}; it has {}", role, quote(name),
         fmt::join(names, ", "));
  }
  return *port;
}

Type typeOf(const Json &input, const PortDef &port) {
  auto name = required(findString(input, "datatype"), "datatype").get<std::string>();
  const Datatype *datatype = std::ranges::find(datatypes, name, &Datatype::name);
  if (datatype == std::end(datatypes))
    fail(ErrorCode::InvalidArgument, "the datatype {} is not supported", quote(name));
  if (port.kind && port.kind != datatype->kind)
    fail(ErrorCode::InvalidArgument, "the datatype must be {}, not {}", datatypeOf(*port.kind),
         name);

  const Json &extents = required(findArray(input, "shape"), "shape");
  if (extents.size() > mostRank || !std::all_of(extents.begin(), extents.end(), isCount))
    fail(ErrorCode::InvalidArgument, "\"shape\" must be at most {} whole numbers from 0", mostRank);
  auto shape = extents.get<Shape>();
  auto allows = [](int64_t declared, int64_t given) { return declared < 0 || declared == given; };
  if (port.dimensions && !std::ranges::equal(declaredShape(port), shape, allows))
    fail(ErrorCode::InvalidArgument, "the shape must be {}, not {}", toString(declaredShape(port)),
         toString(shape));
  return {datatype->kind, shape};
}

/// Reads the inputs that are in the JSON, and returns the others in their order.
std::vector<Port> readJsonInputs(const ModelInfo &model, const RequestJson &json,
                                 Exchange &exchange, NamedTensors &tensors) {
  std::vector<Port> binary;
  for (size_t index = 0; const Json &input : required(findArray(json.root(), "inputs"), "inputs")) {
    const PortDef &port = portNamedBy(input, model.inputs, "input");
    withContext("input " + quote(port.name), [&] {
      if (!tensors.try_emplace(port.name).second)
        fail(ErrorCode::InvalidArgument, "is given twice");
      Type type = typeOf(input, port);
      const Json *bytes = findCount(parametersOf(input, {"binary_data_size"}), "binary_data_size");
      if ((bytes != nullptr) == (findArray(input, "data") != nullptr))
        fail(ErrorCode::InvalidArgument, "needs either \"data\" or \"binary_data_size\"");
      if (!bytes) {
        json.requireDataSize(index, type);
        exchange.reserve(type.bytes());
        tensors[port.name] = json.readData(index, type);
      } else if (bytes->get<int64_t>() == type.bytes()) {
        binary.push_back({port.name, type});
      } else {
        fail(ErrorCode::InvalidArgument, "{} has {} bytes, and \"binary_data_size\" is {}", type,
             type.bytes(), bytes->get<int64_t>());
      }
    });
    ++index;
  }
  for (const PortDef &port : model.inputs)
    if (!tensors.contains(port.name))
      fail(ErrorCode::InvalidArgument, "the input {} is missing", quote(port.name));
  return binary;
}

/// The tensors share `bytes` where their alignment allows.
void readBinaryInputs(const std::vector<Port> &inputs, std::string bytes, Exchange &exchange,
                      NamedTensors &tensors) {
  int64_t total = 0;
  for (const Port &input : inputs)
    total = checkedAdd(total, input.type.bytes());
  if (total != std::ssize(bytes))
    fail(ErrorCode::InvalidArgument, "the binary inputs need {} bytes, and {} follow the JSON",
         total, bytes.size());
  auto owner = std::make_shared<const std::string>(std::move(bytes));
  for (std::string_view rest = *owner; const auto &[name, type] : inputs) {
    const Tensor &tensor = tensors[name] = fromBytes(type, rest.substr(0, type.bytes()), owner);
    if (bytesOf(tensor).data() != rest.data())
      exchange.reserve(type.bytes());
    rest.remove_prefix(type.bytes());
  }
}

std::vector<InferRequest::Output> readOutputs(const ModelInfo &model, const Json *wanted,
                                              bool areBinary) {
  std::vector<InferRequest::Output> outputs;
  if (!wanted || wanted->empty()) {
    for (const PortDef &port : model.outputs)
      outputs.push_back({port.name, areBinary});
    return outputs;
  }
  for (const Json &output : *wanted) {
    const PortDef &port = portNamedBy(output, model.outputs, "output");
    withContext("output " + quote(port.name), [&] {
      if (std::ranges::count(outputs, port.name, &InferRequest::Output::name) > 0)
        fail(ErrorCode::InvalidArgument, "is asked for twice");
      const Json *isBinary = findBool(parametersOf(output, {"binary_data"}), "binary_data");
      outputs.push_back({port.name, isBinary ? isBinary->get<bool>() : areBinary});
    });
  }
  return outputs;
}

// Responses

/// With its comma.
int64_t longestText(ElemKind kind) {
  if (isFloat(kind))
    return kind == ElemKind::F64 ? 25 : 20;
  return 3 * byteSize(kind) + 3;
}

template <typename T>
void appendElement(std::string &text, T element) {
  if constexpr (std::is_class_v<T>) {
    appendElement(text, static_cast<float>(element));
  } else if constexpr (std::is_same_v<T, bool>) {
    text += element ? "true" : "false";
  } else {
    if constexpr (std::is_floating_point_v<T>) {
      if (!std::isfinite(element)) {
        text += std::isnan(element) ? "NaN" : element > 0 ? "Infinity" : "-Infinity";
        return;
      }
      if (element == 0 && std::signbit(element)) { // As an integer it would lose its sign.
        text += "-0.0";
        return;
      }
    }
    char digits[32];
    text.append(digits, fmt::format_to(digits, "{}", element));
  }
}

void appendElements(std::string &text, const Tensor &tensor) {
  visitKind(tensor.kind(), [&]<typename T>(T) {
    const auto *elements = reinterpret_cast<const T *>(tensor.data());
    for (int64_t i = 0; i < tensor.size(); ++i) {
      if (i > 0)
        text += ',';
      appendElement(text, elements[i]);
    }
  });
}

/// Without its closing brace, so that more members can follow.
std::string openText(const Json &object) {
  std::string text = jsonText(object, -1);
  text.resize(text.rfind('}'));
  return text;
}

} // namespace

std::string_view datatypeOf(ElemKind kind) {
  const Datatype *datatype = std::ranges::find(datatypes, kind, &Datatype::kind);
  if (datatype == std::end(datatypes))
    fail(ErrorCode::Unsupported, "the protocol has no datatype for {}", kind);
  return datatype->name;
}

InferRequest decodeRequest(const ModelInfo &model, Exchange &exchange,
                           std::optional<size_t> jsonBytes) {
  std::string body = std::move(exchange.body);
  if (jsonBytes > body.size())
    fail(ErrorCode::InvalidArgument,
         "Inference-Header-Content-Length is {}, and the body has {} "
         "bytes",
         *jsonBytes, body.size());
  RequestJson json(std::string_view(body).substr(0, jsonBytes.value_or(body.size())));

  InferRequest request;
  if (const Json *id = findString(json.root(), "id"))
    request.id = id->get<std::string>();
  const Json &parameters = parametersOf(json.root(), {"binary_data_output", "priority", "timeout"});
  if (const Json *priority = findCount(parameters, "priority"); priority && *priority != 0)
    request.priority = priority->get<int64_t>();
  if (const Json *timeout = findCount(parameters, "timeout"); timeout && *timeout != 0) {
    constexpr std::chrono::microseconds longest = std::chrono::years(1); // Lest the clock overflow.
    request.deadline =
        exchange.arrival + std::min(longest, std::chrono::microseconds(timeout->get<int64_t>()));
  }
  const Json *areBinary = findBool(parameters, "binary_data_output");
  request.outputs =
      readOutputs(model, findArray(json.root(), "outputs"), areBinary && areBinary->get<bool>());

  std::vector<Port> binary = readJsonInputs(model, json, exchange, request.inputs);
  body.erase(0, jsonBytes.value_or(body.size())); // That aligns the first tensor.
  readBinaryInputs(binary, std::move(body), exchange, request.inputs);
  return request;
}

int64_t responseBytes(const InferRequest &request, const std::vector<Port> &outputs) {
  int64_t bytes = 0;
  for (const auto &[name, type] : outputs) {
    int64_t each = byteSize(type.kind());
    auto wanted = std::ranges::find(request.outputs, name, &InferRequest::Output::name);
    if (wanted != request.outputs.end())
      each += wanted->isBinary ? byteSize(type.kind()) : longestText(type.kind());
    bytes = checkedAdd(bytes, checkedMultiply(each, type.size()));
  }
  return bytes;
}

Response encodeResponse(const ModelInfo &model, const InferRequest &request,
                        const NamedTensors &outputs) {
  Json head = {{"model_name", model.name}, {"model_version", model.version}};
  if (request.id)
    head["id"] = *request.id;
  Response response{.body = openText(head) + ",\"outputs\":["};
  std::string &text = response.body;
  std::vector<std::string_view> binary;
  for (const char *separator = ""; const auto &[name, isBinary] : request.outputs) {
    const Tensor &tensor = outputs.at(name);
    text += std::exchange(separator, ",");
    text += openText(
        {{"name", name}, {"datatype", datatypeOf(tensor.kind())}, {"shape", tensor.shape()}});
    if (isBinary) {
      binary.push_back(bytesOf(tensor));
      text += fmt::format(R"(,"parameters":{{"binary_data_size":{}}}}})", binary.back().size());
    } else {
      text += ",\"data\":[";
      appendElements(text, tensor);
      text += "]}";
    }
  }
  text += "]}";
  if (!binary.empty())
    response.headers = {{"Content-Type", "application/octet-stream"},
                        {"Inference-Header-Content-Length", std::to_string(text.size())}};
  for (std::string_view bytes : binary)
    text += bytes;
  return response;
}

Json metadataOf(const ModelInfo &model, const std::vector<std::string> &versions) {
  auto describe = [](const std::vector<PortDef> &ports) {
    Json list = Json::array();
    for (const PortDef &port : ports)
      list.push_back({{"name", port.name},
                      {"datatype", declaredDatatype(port)},
                      {"shape", declaredShape(port)}});
    return list;
  };
  return {{"name", model.name},
          {"versions", versions},
          {"platform", model.platform},
          {"inputs", describe(model.inputs)},
          {"outputs", describe(model.outputs)}};
}

Json configOf(const ModelInfo &model) {
  auto describe = [](const std::vector<PortDef> &ports) {
    Json list = Json::array();
    for (const PortDef &port : ports)
      list.push_back({{"name", port.name},
                      {"data_type", "TYPE_" + declaredDatatype(port)},
                      {"dims", declaredShape(port)}});
    return list;
  };
  // A max_batch_size of 0 says that "dims" is the whole shape.
  return {{"name", model.name},
          {"platform", model.platform},
          {"backend", "ingot"},
          {"max_batch_size", 0},
          {"input", describe(model.inputs)},
          {"output", describe(model.outputs)}};
}

} // namespace ingot::server
