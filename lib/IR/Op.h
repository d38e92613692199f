#pragma once

#include "Support/Errors.h"
#include "Tensor/Kinds.h"
#include "ingot/Tensor.h"

#include <variant>

namespace ingot {

struct Node;
using Types = std::vector<Type>;

/// A field of an operator, as the text form reads and writes it.
struct Attribute {
  std::string_view name;
  std::variant<bool *, int64_t *, double *, Shape *, ElemKind *> field;
};
using Attributes = std::vector<Attribute>;

/// What a node computes. An operator is immutable once it is in a graph, and nodes share it.
class Op {
public:
  virtual ~Op() = default;

  virtual std::string_view kind() const = 0;
  virtual Attributes attributes() { return {}; }
  virtual size_t operandCount() const = 0;

  /// The types of the results. Throws if the operands or the attributes do not fit.
  virtual Types infer(const Types &operands) const = 0;

  /// The multiplications and additions that the usual FLOP count of a network includes.
  virtual int64_t countOperations(const Node &) const { return 0; }

  /// Such as "axis=1, epsilon=1e-05".
  std::string attributeText() const;
};

/// Reports, from `infer`, what is wrong with a node.
template <typename... Args>
void require(bool holds, fmt::format_string<Args...> problem, Args &&...args) {
  if (!holds)
    fail(ErrorCode::InvalidGraph, problem, std::forward<Args>(args)...);
}

struct Input final : Op {
  Type type;

  explicit Input(Type type) : type(std::move(type)) {}
  std::string_view kind() const override { return "Input"; }
  size_t operandCount() const override { return 0; }
  Types infer(const Types &) const override { return {type}; }
};

struct Constant final : Op {
  Tensor tensor;

  explicit Constant(Tensor tensor) : tensor(std::move(tensor)) {}
  std::string_view kind() const override { return "Constant"; }
  size_t operandCount() const override { return 0; }
  Types infer(const Types &) const override { return {tensor.type()}; }
};

} // namespace ingot
