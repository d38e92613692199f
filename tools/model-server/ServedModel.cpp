#include "ModelServer/ServedModel.h"

#include "Compiler/Compile.h"
#include "Support/Arithmetic.h"
#include "Support/Memory.h"
#include "Support/MemoryCeiling.h"

#include <algorithm>

namespace ingot::server {
namespace {

using onnx::PortDef;

std::vector<PortDef> portsOf(const std::vector<Port> &ports) {
  std::vector<PortDef> defined;
  for (const auto &[name, type] : ports)
    defined.push_back({name, "", type.kind(),
                       std::vector<onnx::Dimension>(type.shape().begin(), type.shape().end())});
  return defined;
}

bool isFixed(const PortDef &port) {
  return port.kind && port.dimensions &&
         std::ranges::all_of(*port.dimensions, [](const auto &size) {
           return std::holds_alternative<int64_t>(size);
         });
}

} // namespace

ServedModel::ServedModel(ModelKey key, const std::filesystem::path &folder,
                         const ServingConfig &config, Networks &networks)
    : requests(config.maxRunning + config.maxWaiting), compilingRequests(requests.limit()),
      key_(std::move(key)), info_{key_.first, key_.second}, config_(config), networks_(networks),
      cache_(config.maxCachedShapes, config.maxShapeBytes) {
  if (std::filesystem::path file = folder / "model.onnx"; exists(symlink_status(file)))
    openOnnx(file);
  else
    withContext("there is no model.onnx, nor a bundle that loads", [&] { openBundle(folder); });
  info_.inputs = onlyNetwork_ ? portsOf(onlyNetwork_->signature.inputs) : source_->inputs();
  info_.outputs = onlyNetwork_ ? portsOf(onlyNetwork_->signature.outputs) : source_->outputs();
  for (const auto *ports : {&info_.inputs, &info_.outputs})
    for (const PortDef &port : *ports)
      if (port.kind)
        withContext(quote(port.name), [&] { datatypeOf(*port.kind); });
  networks_.introduce(key_);
}

void ServedModel::openOnnx(const std::filesystem::path &file) {
  info_.platform = "onnx_onnxv1";
  source_.emplace(file, "");
  std::set<std::string> deciding;
  try {
    onlyNetwork_ = networks_.add(key_, [&](const std::string &name) {
      Module module;
      module.addFunction(source_->buildFor(name, {}, {}, deciding));
      source_.reset(); // Compiling can now free each weight once it is packed.
      networks_.host.addNetwork(std::move(module), config_.context);
    });
  } catch (const Error &error) {
    bool lacksShapes = source_ && error.code() == ErrorCode::InvalidArgument &&
                       !std::ranges::all_of(source_->inputs(), isFixed);
    if (!source_ || (!lacksShapes && deciding.empty()))
      throw;
  }
}

void ServedModel::openBundle(const std::filesystem::path &folder) {
  info_.platform = "ingot_bundle";
  onlyNetwork_ = networks_.add(key_, [&](const std::string &name) {
    networks_.host.addBundle(name, folder,
                             {.saturateHost = config_.context.saturateHost,
                              .replicationCount = config_.context.replicationCount});
  });
}

Networks::Ptr ServedModel::find(const NamedTensors &inputs) {
  return onlyNetwork_ ? onlyNetwork_ : cache_.find(inputs);
}

Networks::Ptr ServedModel::compile(const NamedTensors &inputs) {
  // The network may keep what it is built from, and must not keep a request's whole body.
  NamedTensors values;
  for (const auto &[name, tensor] : inputs)
    values[name] = tensor.clone();

  ShapeCache::Entry entry;
  entry.network = networks_.add(key_, [&](const std::string &name) {
    std::set<std::string> deciding;
    Module module;
    const Function &function = module.addFunction([&] {
      // Some operators fill a table as long as their result, before there is anything to estimate.
      MemoryCeiling ceiling(config_.maxShapeBytes, "-max-shape-memory");
      return source_->buildFor(name, values, {}, deciding);
    }());
    entry.bytes = checkedMultiply(estimateTemporaryBytes(function), config_.maxRunning);
    for (const std::string &input : deciding)
      entry.bytes =
          checkedAdd(entry.bytes, (entry.values[input] = values.at(input)).type().bytes());
    if (entry.bytes > config_.maxShapeBytes)
      fail(ErrorCode::InvalidArgument,
           "these inputs need about {}, and a model's shapes may take {} (-max-shape-memory)",
           formatBytes(entry.bytes), formatBytes(config_.maxShapeBytes));
    cache_.makeRoom(entry.bytes);
    networks_.host.addNetwork(std::move(module), config_.context);
  });
  return cache_.add(std::move(entry));
}

} // namespace ingot::server
