#include "ModelRunner/Inputs.h"

#include "Formats/Npy.h"
#include "Formats/Text.h"
#include "IR/Graph.h"
#include "Support/Random.h"
#include "Tensor/Elements.h"
#include "Tensor/Pairs.h"

#include <algorithm>
#include <filesystem>

namespace ingot {
namespace {

using onnx::PortDef;

[[noreturn]] void failAsMissing(const std::string &input) {
  fail(ErrorCode::InvalidArgument, "there is no -input for the model's input {}", quote(input));
}

/// Where the name ends, if there is one. Both a name and a path may hold '='.
size_t endOfName(const std::string &argument, const std::vector<PortDef> &ports) {
  for (const PortDef &port : ports)
    if (argument.starts_with(port.name + '='))
      return port.name.size();
  std::error_code ignored;
  return std::filesystem::exists(argument, ignored) ? std::string::npos : argument.find('=');
}

/// Each input's file, by the input's name.
std::map<std::string, std::string> assignFiles(const std::vector<std::string> &arguments,
                                               const std::vector<PortDef> &ports) {
  std::map<std::string, std::string> files;
  std::vector<std::string> unnamed;
  for (const std::string &argument : arguments) {
    size_t end = endOfName(argument, ports);
    if (argument.empty() || end == argument.size() - 1)
      fail(ErrorCode::InvalidArgument, "-input={} names no file", argument);
    if (end == std::string::npos)
      unnamed.push_back(argument);
    else if (!files.emplace(argument.substr(0, end), argument.substr(end + 1)).second)
      fail(ErrorCode::InvalidArgument, "-input names {} twice", quote(argument.substr(0, end)));
  }
  auto next = unnamed.begin();
  for (const PortDef &port : ports)
    if (next != unnamed.end() && files.emplace(port.name, *next).second)
      ++next;
  if (next != unnamed.end())
    fail(ErrorCode::InvalidArgument, "-input={} is one too many: the model has {} input{}", *next,
         ports.size(), ports.size() == 1 ? "" : "s");
  return files;
}

Tensor readTensor(const std::string &path, std::optional<ElemKind> wanted) {
  if (toLowerAscii(path).ends_with(".pb"))
    return readOnnxTensor(path);
  Tensor tensor = readNpy(path);
  bool standsForBf16 = wanted == ElemKind::BF16 && tensor.kind() == ElemKind::F32;
  return standsForBf16 ? convertTo(ElemKind::BF16, tensor) : tensor;
}

/// Integers wider than a byte stay 0, the one index that every table has.
Tensor seededTensor(const Type &type, Random &random) {
  if (type.kind() == ElemKind::Complex64)
    return reinterpret(seededTensor(reinterpret(type), random));
  Tensor tensor(type);
  if (isFloat(type.kind())) {
    Tensor floats = type.kind() == ElemKind::F32 ? tensor : Tensor(type.withKind(ElemKind::F32));
    for (float &element : floats.elements<float>())
      element = random.bell();
    return convertTo(type.kind(), floats);
  }
  if (byteSize(type.kind()) == 1)
    for (uint8_t &element : tensor.elements<uint8_t>())
      element = random.integer(0, type.kind() == ElemKind::Bool ? 1 : 255);
  return tensor;
}

} // namespace

NamedTensors readInputs(const std::vector<std::string> &arguments, const Model &model,
                        bool mayLeaveSomeOut) {
  const std::vector<PortDef> &ports = model.inputs();
  std::map<std::string, std::string> files = assignFiles(arguments, ports);
  NamedTensors tensors;
  bool namesOnlyPorts = true;
  for (const auto &[name, path] : files) {
    auto port = std::ranges::find(ports, name, &PortDef::name);
    namesOnlyPorts = namesOnlyPorts && port != ports.end();
    if (port == ports.end())
      tensors[name] = readTensor(path, std::nullopt);
    else if (port->problem.empty()) // Otherwise the importer says what is wrong with the model.
      tensors[name] = readTensor(path, port->kind);
  }
  // A misspelt name is the better complaint, and building the model makes it.
  if (!files.empty() && !mayLeaveSomeOut && namesOnlyPorts)
    for (const PortDef &port : ports)
      if (!files.contains(port.name))
        failAsMissing(port.name);
  return tensors;
}

NamedTensors completeInputs(const Function &function, const NamedTensors &given) {
  PerValue<int> uses = countUses(function.graph());
  Random random(1);
  NamedTensors tensors;
  for (const auto &[name, value] : function.inputs()) {
    if (given.contains(name))
      tensors[name] = given.at(name);
    else if (given.empty() || uses[value] == 0)
      tensors[name] = seededTensor(value.type(), random);
    else
      failAsMissing(name);
  }
  return tensors;
}

} // namespace ingot
