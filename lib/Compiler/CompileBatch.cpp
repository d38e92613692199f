#include "Compiler/CompileBatch.h"

#include "Transforms/Batch.h"

namespace ingot {

Artifact compileBatch(Function function, size_t count, const std::string &backendName,
                      CompilationContext context) {
  if (count > 1) {
    // The profile knows the values of one request, so the precision is set first.
    function = prepare(std::move(function), context.precisionConfig);
    function = batched(function, static_cast<int64_t>(count));
    context.precisionConfig = {};
    context.dump = {};
    context.dumpFinalGraph = false;
  }
  return compile(std::move(function), *makeBackend(backendName, context), context);
}

} // namespace ingot
