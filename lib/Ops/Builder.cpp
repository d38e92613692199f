// The rest of Builder is beside each operator.
#include "Ops/Operator.h"

namespace ingot {

Value Builder::input(const std::string &name, const Type &type) {
  return graph_.addInput(name, type);
}

void Builder::output(const std::string &name, Value value) { graph_.addOutput(name, value); }

Value Builder::constant(Tensor tensor) { return graph_.apply(Constant(std::move(tensor))); }

Value Builder::scalar(ElemKind kind, double number) {
  return constant(Tensor::fromValues({kind, {}}, {number}));
}

Value Builder::parameter(const std::string &name, Tensor tensor) {
  Value value = constant(std::move(tensor));
  graph_.setName(value, name);
  return value;
}

Value Builder::name(const std::string &name, Value value) {
  graph_.setName(value, name);
  for (size_t id = value.node().id + 1; id-- > 0 && graph_.node(id).layer.empty();)
    graph_.setLayer(graph_.node(id), name);
  return value;
}

} // namespace ingot
