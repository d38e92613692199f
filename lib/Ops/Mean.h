#pragma once

#include "Ops/Operator.h"

namespace ingot {

struct Mean final : Composite {
  Shape axes;
  bool keepAxes;

  explicit Mean(Shape axes = {}, bool keepAxes = false)
      : axes(std::move(axes)), keepAxes(keepAxes) {}
  std::string_view kind() const override { return "Mean"; }
  Attributes attributes() override { return {{"axes", &axes}, {"keepAxes", &keepAxes}}; }
  size_t operandCount() const override { return 1; }
  Values decompose(Builder &b, const Values &operands) const override;

  /// How many elements of `x` go into each mean.
  int64_t count(const Type &x) const;
};

} // namespace ingot
