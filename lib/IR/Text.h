// The text form, which docs/formats.md describes.
#pragma once

#include "IR/Graph.h"
#include "Support/FunctionRef.h"

namespace ingot {

constexpr int64_t textFormVersion = 1;

/// One function, for reading: large constants show only their type.
std::string toText(const Function &function);

/// How the text form writes a use of `value`, such as `%conv1` or `%7`.
std::string referenceTo(Value value);

/// Makes an operator with default attributes, or returns null for an unknown kind.
using OpFactory = FunctionRef<std::shared_ptr<Op>(std::string_view kind)>;

Module parseModule(std::string_view text, OpFactory makeOp);

} // namespace ingot
