#include "Compiler/Compile.h"

#include "CPU/CpuBackend.h"
#include "IR/Text.h"
#include "IR/Verifier.h"
#include "Interpreter/Interpreter.h"
#include "Support/Dump.h"
#include "Support/Files.h"
#include "Support/Memory.h"
#include "Transforms/Precision.h"
#include "Transforms/Simplify.h"

#include <glog/logging.h>

#include <algorithm>

namespace ingot {
namespace {

/// A network's name is the user's text, and must not lead out of the folder.
std::string finalGraphFile(std::string name) {
  constexpr size_t longestName = 200;
  std::ranges::replace_if(
      name, [](unsigned char c) { return c == '/' || c == '\\' || c < ' '; }, '_');
  return fmt::format("final_graph_{}.dot", name.substr(0, longestName));
}

void requireValuesFitInMemory(const Function &function) {
  for (const Node &node : function.graph().nodes())
    for (const Node::Result &result : node.results)
      requireMemory(result.type.bytes(), fmt::format("{} of {}", result.type, node.describe()));
}

void dumpGraph(const Function &function, const CompilationContext &context) {
  dump(context.dump.graph, [&] { return toText(function); });
  if (!context.dump.dotFile.empty())
    writeFileAtomically(context.dump.dotFile, toDot(function));
  if (context.dumpFinalGraph)
    writeFileAtomically(finalGraphFile(function.name()), toDot(function));
}

} // namespace

Function prepare(Function function, const PrecisionConfig &precision) {
  verify(function);
  requireValuesFitInMemory(function);
  nameValues(function);
  checkPrecisionConfig(function, precision);
  function = simplify(std::move(function));
  function = setPrecision(std::move(function), precision);
  function = decompose(function);
  function = foldConstants(std::move(function));
  verify(function);
  return function;
}

Artifact compile(Function function, const Backend &backend, const CompilationContext &context) {
  function = prepare(std::move(function), context.precisionConfig);
  dumpGraph(function, context);
  Program program = backend.lower(std::move(function));
  dump(context.dump.program, [&] { return toText(program); });
  return assemble(program, backend.generate(program));
}

int64_t estimateTemporaryBytes(const Function &function) {
  int64_t most = 0;
  for (const Node &node : function.graph().nodes()) {
    int64_t bytes = 0;
    for (const Values &values : {node.operands, node.allResults()})
      for (Value value : values)
        bytes += constantOf(value) ? 0 : value.type().bytes();
    most = std::max(most, bytes);
  }
  return most;
}

std::unique_ptr<Backend> makeBackend(const std::string &name, const CompilationContext &context) {
  if (name == "CPU")
    return makeCpuBackend(context.cpu, context.dump);
  CHECK_EQ(name, "Interpreter") << "a device has no compiler";
  return makeInterpreter();
}

} // namespace ingot
