#include "Compiler/ContentKey.h"

#include "IR/Text.h"
#include "Tensor/Elements.h"
#include "Tensor/Kinds.h"
#include "Tensor/Pieces.h"

namespace ingot {
namespace {

std::string typesAndDigestsOf(std::span<const Tensor> tensors) {
  std::vector<std::string_view> contents;
  for (const Tensor &tensor : tensors)
    contents.push_back(bytesOf(tensor));
  std::string text;
  for (size_t index = 0; Digest digest : digestsOf(contents))
    text += toString(tensors[index++].type()) + digest.hex();
  return text;
}

} // namespace

std::string contentKey(const Function &function) {
  const Graph &graph = function.graph();
  std::vector<Tensor> constants;
  for (size_t id = 0; id < graph.size(); ++id)
    if (const auto *constant = graph.node(id).as<Constant>())
      constants.push_back(constant->tensor);
  return digestOf(toText(function) + typesAndDigestsOf(constants)).hex();
}

std::string contentKey(const Tensor &tensor) { return typesAndDigestsOf({&tensor, 1}); }

} // namespace ingot
