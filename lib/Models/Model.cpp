#include "Models/Model.h"

#include "Formats/Text.h"
#include "IR/Rewrite.h"
#include "Support/Files.h"

#include <algorithm>
#include <filesystem>

namespace ingot {
namespace {

Function readSavedGraph(const std::string &path) {
  if (std::error_code ignored; !std::filesystem::exists(path, ignored)) {
    std::vector<std::string_view> names;
    for (const ResNet &network : resNets)
      names.push_back(network.name);
    fail(ErrorCode::InvalidArgument, "the model {} is neither a file nor one of {}", quote(path),
         fmt::join(names, ", "));
  }
  MappedFile file = mapFile(path);
  return withContext(path, [&] {
    if (toLowerAscii(path).ends_with(".onnx"))
      fail(ErrorCode::Unsupported, "ONNX files are not supported");
    Module module = parseModule(file.bytes);
    if (module.functions().size() != 1 || module.functions()[0].inputs().size() != 1)
      fail(ErrorCode::InvalidFile, "must hold one function, with one input");
    return std::move(module.functions()[0]);
  });
}

} // namespace

Model::Model(const std::string &nameOrPath, const std::string &weightsPath) {
  const auto *builtIn = std::ranges::find(resNets, toLowerAscii(nameOrPath), &ResNet::name);
  if (builtIn != resNets.end()) {
    network_ = builtIn;
    name_ = builtIn->name;
    parameters_ = std::make_unique<Parameters>(weightsPath);
    return;
  }
  saved_ = readSavedGraph(nameOrPath);
  name_ = std::filesystem::path(nameOrPath).stem();
  if (!weightsPath.empty())
    fail(ErrorCode::InvalidArgument, "-weights is for built-in networks, and {} has its own",
         nameOrPath);
}

std::string Model::fingerprint() const { return isBuiltIn() ? parameters_->fingerprint() : ""; }

Function Model::build(const std::string &functionName, const Shape &input, Head head) const {
  if (isBuiltIn()) {
    Function function(functionName);
    network_->build(function, *parameters_, input, head);
    return function;
  }
  if (Type wanted(ElemKind::F32, input); saved_->inputs()[0].value.type() != wanted)
    fail(ErrorCode::InvalidArgument, "the model {} takes {}, not {}", quote(name_),
         saved_->inputs()[0].value.type(), wanted);
  Function function(functionName);
  Rewriter(saved_->graph(), function.graph()).run([](Rewriter &, const Node &) { return keep; });
  return function;
}

} // namespace ingot
