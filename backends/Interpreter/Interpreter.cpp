#include "Interpreter/Interpreter.h"

#include "Ops/Operator.h"

#include <glog/logging.h>

namespace ingot {
namespace {

class ReferenceKernel final : public HostKernel {
public:
  explicit ReferenceKernel(const Group &group)
      : primitive_(std::dynamic_pointer_cast<const Primitive>(group.root().op)) {
    CHECK(primitive_) << group.root().describe() << " was not decomposed";
    for (Value operand : group.root().operands)
      operands_.push_back({group.argumentFor(operand), operand.type()});
    for (Value result : group.root().allResults())
      results_.push_back({group.operands.size() + result.result(), result.type()});
  }

  void run(std::span<void *const> arguments, ThreadPool &) const override {
    std::vector<Tensor> results = bind(results_, arguments);
    primitive_->evaluate(bind(operands_, arguments), results);
  }

  std::string_view provider() const override { return "interpreter"; }

private:
  struct Parameter {
    size_t argument;
    Type type;
  };

  static std::vector<Tensor> bind(const std::vector<Parameter> &parameters,
                                  std::span<void *const> arguments) {
    std::vector<Tensor> tensors;
    tensors.reserve(parameters.size());
    for (const auto &[argument, type] : parameters)
      tensors.emplace_back(type, arguments[argument]);
    return tensors;
  }

  std::shared_ptr<const Primitive> primitive_;
  std::vector<Parameter> operands_;
  std::vector<Parameter> results_;
};

double estimateSeconds(const Node &node) {
  constexpr double perCall = 1e-6;
  constexpr double perElement = 5e-9;
  constexpr double perOperation = 3e-10;
  double seconds = perCall + perOperation * static_cast<double>(node.op->countOperations(node));
  for (const Node::Result &result : node.results)
    seconds += perElement * static_cast<double>(result.type.size());
  return seconds;
}

class Interpreter final : public Backend {
public:
  Program lower(Function function) const override {
    Program program = buildProgram(std::move(function), oneGroupPerNode);
    for (Program::Call &call : program.calls)
      call.seconds = estimateSeconds(call.group.root());
    return program;
  }

  Code generate(const Program &program) const override {
    Kernels kernels;
    kernels.reserve(program.calls.size());
    for (const Program::Call &call : program.calls)
      kernels.push_back(std::make_shared<ReferenceKernel>(call.group));
    return {std::move(kernels)};
  }
};

} // namespace

std::unique_ptr<Backend> makeInterpreter() { return std::make_unique<Interpreter>(); }

} // namespace ingot
