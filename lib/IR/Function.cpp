#include "IR/Rewrite.h"

namespace ingot {

Function::Function(std::string name) : name_(std::move(name)), graph_(std::make_unique<Graph>()) {}

Function::Function(const Function &other) : Function(other.name_) {
  Rewriter(other.graph(), *graph_).run([](Rewriter &, const Node &) { return keep; });
}

Function::Function(Function &&) noexcept = default;

Function &Function::operator=(Function other) noexcept {
  name_.swap(other.name_);
  graph_.swap(other.graph_);
  return *this;
}

Function::~Function() = default;

const std::vector<NamedValue> &Function::inputs() const { return graph_->inputs(); }

const std::vector<NamedValue> &Function::outputs() const { return graph_->outputs(); }

Function &Module::addFunction(Function function) {
  for (const Function &other : functions_)
    require(other.name() != function.name(), "two functions are named {}", quote(other.name()));
  return functions_.emplace_back(std::move(function));
}

} // namespace ingot
