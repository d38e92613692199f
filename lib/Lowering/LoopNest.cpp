#include "Lowering/LoopNest.h"

#include <algorithm>
#include <cmath>

namespace ingot {
namespace {

void collectAffines(Expression &expression, std::vector<Affine *> &found) {
  auto collect = [&](std::vector<Bound> &bounds) {
    for (Bound &bound : bounds)
      found.push_back(&bound.position);
  };
  for (Term &term : expression) {
    if (auto *load = std::get_if<Term::Load>(&term.form)) {
      found.push_back(&load->address);
      collect(load->bounds);
    } else if (auto *guard = std::get_if<Term::Guard>(&term.form)) {
      collect(guard->bounds);
    }
  }
}

} // namespace

bool gathersAlong(std::span<const Term> terms, size_t axis) {
  return std::ranges::any_of(terms, [&](const Term &term) {
    const auto *load = std::get_if<Term::Load>(&term.form);
    return load && load->address.strides[axis] != 0 && load->address.strides[axis] != 1;
  });
}

void dropBound(Expression &expression, const Bound &bound) {
  for (Term &term : expression) {
    if (auto *load = std::get_if<Term::Load>(&term.form))
      std::erase(load->bounds, bound);
    else if (auto *guard = std::get_if<Term::Guard>(&term.form))
      std::erase(guard->bounds, bound);
  }
}

std::optional<double> asLiteral(Value value) {
  if (value.type().size() == 0)
    return 0; // It is read only where a bound fails.
  const Tensor *tensor = constantOf(value);
  if (!tensor || tensor->size() != 1)
    return std::nullopt;
  double number = tensor->toValues()[0];
  bool isSmallWhole = number == std::trunc(number) && std::abs(number) <= 0x1p24;
  return isSmallWhole ? std::optional(number) : std::nullopt;
}

std::vector<Affine *> LoopNest::affines() {
  std::vector<Affine *> found;
  collectAffines(result, found);
  if (reduction)
    collectAffines(reduction->element, found);
  for (Sum &sum : sums)
    collectAffines(sum.element, found);
  if (resultAddress)
    found.push_back(&*resultAddress);
  return found;
}

void LoopNest::coalesce(size_t begin, size_t end) {
  std::vector<Index *> strideLists;
  for (Affine *affine : affines())
    strideLists.push_back(&affine->strides);
  size_t removed = end - begin - coalesceAxes(extents, strideLists, begin, end);
  if (begin < parallelRank)
    parallelRank -= removed;
}

void LoopNest::insertAxis(size_t position, bool isParallel) {
  auto offset = static_cast<ptrdiff_t>(position);
  extents.insert(extents.begin() + offset, 1);
  for (Affine *affine : affines())
    affine->strides.insert(affine->strides.begin() + offset, 0);
  parallelRank += isParallel;
}

} // namespace ingot
