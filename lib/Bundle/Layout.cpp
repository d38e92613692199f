#include "Bundle/Layout.h"

#include "Bundle/CNames.h"
#include "IR/Graph.h"
#include "Ops/Quantize.h"
#include "Runtime/Manifest.h"
#include "Support/Arithmetic.h"

namespace ingot::bundle {
namespace {

/// From the Quantize that makes `value`, or a Dequantize that reads it.
std::string quantizationOf(Value value, const Graph &graph) {
  for (const Node &node : graph.nodes())
    if ((node.as<Quantize>() && node.result() == value) ||
        (node.as<Dequantize>() && node.operands[0] == value)) {
      const Tensor *scale = constantOf(node.operands[1]);
      const Tensor *zeroPoint = constantOf(node.operands[2]);
      if (scale && zeroPoint && scale->size() == 1 && zeroPoint->size() == 1)
        return fmt::format("scale {}, zero point {}", static_cast<float>(scale->toValues()[0]),
                           zeroPoint->toValues()[0]);
    }
  return {};
}

} // namespace

std::vector<Placeholder> placeholdersOf(const Function &function) {
  std::vector<Placeholder> placeholders;
  for (bool isInput : {true, false})
    for (const auto &[name, value] : isInput ? function.inputs() : function.outputs())
      placeholders.push_back(
          {.port = {name, value.type()},
           .isInput = isInput,
           .quantization = isInteger(value.kind()) ? quantizationOf(value, function.graph()) : ""});
  return placeholders;
}

Layout::Layout(std::string name, const std::string &entry, std::vector<Placeholder> ports,
               std::span<Variant> variants)
    : name(std::move(name)), placeholders(std::move(ports)) {
  std::vector<std::string> names;
  for (const Placeholder &placeholder : placeholders)
    names.push_back(placeholder.port.name);
  std::vector<std::string> identifiers =
      distinctIdentifiers(names, {"CONSTANT_MEM_SIZE", "MUTABLE_MEM_SIZE", "ACTIVATIONS_MEM_SIZE",
                                  "SCRATCH_MEM_SIZE", "MEM_ALIGN"});
  for (size_t index = 0; Placeholder & placeholder : placeholders) {
    placeholder.identifier = identifiers[index++];
    placeholder.offset = append(sizes.mutables, placeholder.port.type.bytes());
  }
  sizes.mutables = std::max(sizes.mutables, alignment);

  Weights constants;
  for (Variant &variant : variants)
    variant.manifest.constants = constants.place(variant.manifest.artifact.constants);
  sizes.constants = constants.bytes();
  manifest = {entry, variants[0].target.platform.triple, sizes.constants};
  for (const Variant &variant : variants) {
    manifest.variants.push_back(variant.manifest);
    scratchOffset =
        std::max(scratchOffset, roundUp(variant.manifest.artifact.temporaryBytes, alignment));
    for (const cpu::Launch &launch : variant.manifest.launches)
      sizes.scratch = std::max(sizes.scratch, roundUp(launch.scratchBytes, alignment));
  }
  sizes.scratch += alignment; // Where a worker notes its previous task.
  sizes.activations = checkedAdd(scratchOffset, sizes.scratch);
  stamp = stampOf(manifestOf(manifest));
  weights = constants.content(stamp);
}

} // namespace ingot::bundle
