#include "IR/Lexer.h"
#include "IR/Text.h"
#include "Tensor/Elements.h"

#include <algorithm>
#include <map>

namespace ingot {
namespace {

constexpr int64_t mostElementsAsNumbers = 64;

std::string nameText(const std::string &name) { return isPlainWord(name) ? name : quote(name); }

std::string hexText(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text = "hex ";
  text.reserve(text.size() + 2 * bytes.size());
  for (unsigned char byte : bytes)
    text += {digits[byte >> 4], digits[byte & 15]};
  return text;
}

bool fitsAsNumbers(const Tensor &tensor) {
  if (tensor.size() == 0)
    return true;
  if (tensor.size() > mostElementsAsNumbers || tensor.kind() == ElemKind::Complex64)
    return false;
  return std::ranges::none_of(tensor.toValues(), [](double x) { return std::isnan(x); });
}

std::string numbersText(const Tensor &tensor) {
  if (tensor.size() == 0)
    return "[]";
  // Printed as f32, 0.1f is "0.1"; as f64 it would take 17 digits.
  if (arithmeticKind(tensor.kind()) == ElemKind::F32) {
    Tensor floats = convertTo(ElemKind::F32, tensor);
    return fmt::format("[{}]", fmt::join(floats.elements<float>(), ", "));
  }
  return visitWideKind(tensor.kind(), [&]<typename Wide>(Wide) {
    return fmt::format("[{}]", fmt::join(readAll<Wide>(tensor), ", "));
  });
}

std::string referencesTo(const Values &values) {
  std::string text;
  for (Value value : values)
    text += (text.empty() ? "" : ", ") + referenceTo(value);
  return text;
}

/// `largeConstant` gives the text for the elements of a constant that is not written as numbers.
std::string functionText(const Function &function,
                         FunctionRef<std::string(const Tensor &)> largeConstant) {
  std::string text = fmt::format("function {} {{\n", nameText(function.name()));
  for (const Node &node : function.graph().nodes()) {
    text += fmt::format("  {} = {}", referencesTo(node.allResults()), node.op->kind());
    if (!node.operands.empty())
      text += fmt::format("({})", referencesTo(node.operands));
    if (std::string attributes = node.op->attributeText(); !attributes.empty())
      text += fmt::format(" {{{}}}", attributes);
    text += fmt::format(" : {}", fmt::join(typesOf(node.allResults()), ", "));
    if (const Tensor *tensor = constantOf(node.result()))
      text += " = " + (fitsAsNumbers(*tensor) ? numbersText(*tensor) : largeConstant(*tensor));
    if (node.layer != node.result().name())
      text += " @" + nameText(node.layer);
    text += '\n';
  }
  for (const NamedValue &output : function.outputs())
    text += fmt::format("  output {} = {}\n", nameText(output.name), referenceTo(output.value));
  return text + "}\n";
}

} // namespace

std::string referenceTo(Value value) {
  if (!value.name().empty())
    return fmt::format("%{}", nameText(value.name()));
  size_t id = value.node().id;
  return value.result() == 0 ? fmt::format("%{}", id) : fmt::format("%{}.{}", id, value.result());
}

std::string toText(const Function &function) {
  return functionText(function, [](const Tensor &) -> std::string { return "omitted"; });
}

std::string toText(const Module &module) {
  std::string text = fmt::format("ingot {}\n", textFormVersion);
  std::map<std::pair<const std::byte *, std::string>, size_t> written;
  auto shareConstant = [&](const Tensor &tensor) {
    auto [entry, isNew] =
        written.try_emplace({tensor.data(), toString(tensor.type())}, written.size());
    if (isNew)
      text += fmt::format("data ${} : {} = {}\n", entry->second, tensor.type(),
                          hexText(bytesOf(tensor)));
    return fmt::format("${}", entry->second);
  };
  for (const Function &function : module.functions()) {
    std::string body = functionText(function, shareConstant);
    text += body;
  }
  return text;
}

} // namespace ingot
