#include "IR/Dot.h"

#include "IR/Graph.h"

namespace ingot {

std::string dotLabel(std::initializer_list<std::string_view> lines) {
  std::string text;
  for (std::string_view line : lines) {
    if (!text.empty() && !line.empty())
      text += "\\n";
    for (char c : line) {
      if (c == '&') // Graphviz expands entities, also in plain strings.
        text += "&amp;";
      else if (c == '"' || c == '\\')
        text += {'\\', c};
      else
        text += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    }
  }
  return '"' + text + '"';
}

std::string toDot(const Function &function) {
  std::string dot =
      fmt::format("digraph {} {{\n  node [shape=box];\n", dotLabel({function.name()}));
  auto connect = [&](Value from, const std::string &to) {
    dot += fmt::format("  n{} -> {} [label={}];\n", from.node().id, to,
                       dotLabel({toString(from.type())}));
  };
  for (const Node &node : function.graph().nodes()) {
    std::string_view style = node.as<Input>()      ? ", shape=ellipse"
                             : node.as<Constant>() ? ", color=gray, fontcolor=gray"
                                                   : "";
    dot += fmt::format("  n{} [label={}{}];\n", node.id,
                       dotLabel({node.op->kind(), node.layer, node.op->attributeText()}), style);
    for (Value operand : node.operands)
      connect(operand, fmt::format("n{}", node.id));
  }
  for (size_t index = 0; const NamedValue &output : function.outputs()) {
    std::string id = fmt::format("out{}", index++);
    dot += fmt::format("  {} [label={}, shape=ellipse];\n", id, dotLabel({"Output", output.name}));
    connect(output.value, id);
  }
  return dot + "}\n";
}

} // namespace ingot
