#include "GPU/Nests.h"

#include "Support/Arithmetic.h"

#include <algorithm>

namespace ingot::gpu {

int lanesAlong(const Expression &expression, size_t axis, int64_t extent) {
  int64_t smallest = byteSize(expression.back().kind);
  int64_t largest = smallest;
  for (const Term &term : expression) {
    const auto *load = std::get_if<Term::Load>(&term.form);
    if (load && load->address.strides[axis] != 0)
      smallest = std::min(smallest, byteSize(term.kind));
    largest = std::max(largest, byteSize(term.kind));
  }
  return largestPowerDividing(
      extent, std::min(widestAccess / smallest, int64_t{4} * widestAccess / largest));
}

int64_t countGathers(const Expression &expression, size_t axis) {
  return std::ranges::count_if(expression,
                               [&](const Term &term) { return gathersAlong({&term, 1}, axis); });
}

LoopNest storingOnly(LoopNest nest) {
  nest.result = {{nest.result.back().kind, Term::Accumulator{}}};
  return nest;
}

SplitNest splitReduction(const LoopNest &nest, Opcode combiner, ElemKind kind, int64_t parts) {
  SplitNest split{.parts = nest, .whole = nest, .scratchBytes = 0};
  split.parts.result = {{kind, Term::Accumulator{}}};
  split.parts.resultArgument = scratchArgument;
  split.parts.resultAddress.reset();
  split.parts.insertAxis(0, true);
  split.parts.extents[0] = parts;

  LoopNest &whole = split.whole;
  whole.reduction.reset();
  whole.extents.resize(whole.parallelRank);
  for (Affine *affine : whole.affines())
    affine->strides.resize(whole.parallelRank);
  int64_t results = product(whole.extents);
  Affine address{0, stridesOf(whole.extents)};
  address.strides.push_back(results);
  whole.insertAxis(whole.parallelRank, false);
  whole.extents.back() = parts;
  whole.reduction = {combiner, {{kind, Term::Load{scratchArgument, address, {}}}}};
  split.scratchBytes = parts * results * byteSize(kind);
  return split;
}

Positions ofVectors(Writer &k, std::vector<Text> coordinates, size_t axis, int lanes) {
  if (lanes > 1 && coordinates[axis] != "0")
    coordinates[axis] = k.define("Index", "i", fmt::format("{} * {}", coordinates[axis], lanes));
  return {std::move(coordinates), axis, lanes};
}

} // namespace ingot::gpu
