#include "Bundle/Bundle.h"

#include "Bundle/CNames.h"
#include "Bundle/Writers.h"
#include "IR/CopyNode.h"
#include "Runtime/BackendNames.h"
#include "Runtime/BundleFormat.h"
#include "Support/Errors.h"
#include "Support/Files.h"

#include <filesystem>

namespace ingot {
namespace {

using namespace bundle;

Function withFixedInputs(const Function &function, const std::map<std::string, Tensor> &values) {
  Function fixed(function.name());
  Graph &graph = fixed.graph();
  PerValue<Value> copies(function.graph());
  for (const auto &[name, input] : function.inputs())
    copies[input] = values.contains(name) ? graph.apply(Constant(values.at(name)))
                                          : graph.addInput(name, input.type());
  for (const Node &node : function.graph().nodes())
    if (!node.as<Input>())
      copyNode(node, node.op, graph, copies);
  for (const auto &[name, output] : function.outputs())
    graph.addOutput(name, copies[output]);
  return fixed;
}

} // namespace

Bundle compileBundle(Function function, const BundleOptions &options,
                     const CompilationContext &context) {
  std::string stem =
      toFileName(options.networkName.empty() ? function.name() : options.networkName);
  if (!options.fixedInputs.empty())
    function = withFixedInputs(function, options.fixedInputs);
  if (options.backend == "CPU")
    return compileForCpu(std::move(function), stem, options, context);
  if (isGpuBackend(options.backend))
    return compileForGpu(std::move(function), stem, options, context);
  fail(ErrorCode::Unsupported, "-backend={}: a bundle is for one of CPU, CUDA and OpenCL",
       options.backend);
}

void Bundle::write(const std::string &folder) const {
  makeFolder(folder);
  std::filesystem::path place = folder;
  std::map<std::string, std::string_view> byPath;
  for (const auto &[file, content] : files)
    byPath[place / file] = content;
  bool hadManifest = exists(symlink_status(place / fmt::format("{}{}", name, manifestSuffix)));
  writeFilesAtomically(byPath);
  // What an earlier build left would not fit the new files. A library without a manifest is the
  // user's.
  for (std::string_view suffix :
       {weightsTextSuffix, manifestSuffix, gpuKernelsSuffix, librarySuffix})
    if (std::string file = name + std::string(suffix);
        !files.contains(file) && (suffix != librarySuffix || hadManifest))
      std::filesystem::remove(place / file);
}

} // namespace ingot
