#pragma once

#include "ingot/Type.h"

#include <deque>
#include <memory>

namespace ingot {

class Graph;
struct Node;

/// One result of a node. It is valid for as long as its Function.
class Value {
public:
  Value() = default;
  Value(const Node &node, unsigned result) : node_(&node), result_(result) {}

  const Type &type() const;
  ElemKind kind() const { return type().kind(); }
  const Shape &shape() const { return type().shape(); }
  size_t rank() const { return type().rank(); }
  /// Empty if the value has none.
  const std::string &name() const;

  explicit operator bool() const { return node_ != nullptr; }
  bool operator==(const Value &) const = default;

  // For Ingot's own use: Node is not part of the public API.
  const Node &node() const;
  unsigned result() const { return result_; }

private:
  const Node *node_ = nullptr;
  unsigned result_ = 0;
};

/// An input or an output of a Function.
struct NamedValue {
  std::string name;
  Value value;
};

/// A named dataflow graph with static shapes, which a Builder fills. Copies share their constants.
class Function {
public:
  explicit Function(std::string name);
  Function(const Function &);
  Function(Function &&) noexcept;
  Function &operator=(Function) noexcept;
  ~Function();

  const std::string &name() const { return name_; }
  const std::vector<NamedValue> &inputs() const;
  const std::vector<NamedValue> &outputs() const;

  // For Ingot's own use: Graph is not part of the public API.
  Graph &graph() { return *graph_; }
  const Graph &graph() const { return *graph_; }

private:
  std::string name_;
  std::unique_ptr<Graph> graph_;
};

/// Functions that are compiled, saved and loaded together. Those built from the same Tensor share
/// that constant, in memory and in the text form.
class Module {
public:
  /// The reference lasts as long as the Module. Throws if the name is taken.
  Function &addFunction(Function function);
  Function &addFunction(std::string name) { return addFunction(Function(std::move(name))); }

  /// Rely only on its being a random-access range.
  using Functions = std::deque<Function>;
  Functions &functions() { return functions_; }
  const Functions &functions() const { return functions_; }

private:
  Functions functions_;
};

/// The text form, with every constant in full.
std::string toText(const Module &module);
/// Reads what `toText` wrote. Errors give the line.
Module parseModule(std::string_view text);

/// A drawing for Graphviz.
std::string toDot(const Function &function);

} // namespace ingot
