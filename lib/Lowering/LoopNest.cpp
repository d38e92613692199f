#include "Lowering/LoopNest.h"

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

std::vector<Affine *> LoopNest::affines() {
  std::vector<Affine *> found;
  collectAffines(result, found);
  if (reduction)
    collectAffines(reduction->element, found);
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
