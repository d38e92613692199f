#include "Lowering/Concatenations.h"

#include "Lowering/ColumnSums.h"
#include "Lowering/Fft/Stage.h"
#include "Lowering/RowStages.h"
#include "Ops/Lookup.h"
#include "Tensor/Indexing.h"

namespace ingot {
namespace {

/// Keeps a long chain of concatenations from taking quadratic time.
constexpr size_t mostNestedParts = 64;

/// The offset, under `strides`, of element `flat` of an array of `shape`.
int64_t rebased(int64_t flat, const Shape &shape, const Index &strides) {
  int64_t offset = 0;
  for (size_t axis = shape.size(); axis-- > 0; flat /= shape[axis])
    offset += flat % shape[axis] * strides[axis];
  return offset;
}

bool canWriteIntoSlot(const Node &root) {
  if (const auto *stage = root.as<fft::Stage>())
    return stage->lines.to.pieces() == 1;
  return root.results.size() == 1 && !root.as<Standalone>() && !root.as<RowStages>() &&
         !root.as<ColumnSums>();
}

} // namespace

void concatenateInPlace(const Graph &graph, std::vector<Group> &groups) {
  PerValue<int> uses = countUses(graph);
  // The groups that write all of a value: one, or those of the parts of a concatenation.
  PerValue<std::vector<Group *>> writers(graph);
  for (Group &group : groups) {
    const Node &root = group.root();
    if (canWriteIntoSlot(root))
      writers[root.result()] = {&group};
    const auto *concat = root.as<Concat>();
    if (!concat)
      continue;
    size_t axis = resolveAxis(concat->axis, root.result().rank());
    Index strides = stridesOf(root.result().shape());
    std::vector<Group *> all;
    for (int64_t start = 0; Value part : root.operands) {
      if (!writers[part].empty() && uses[part] == 1 && part.type().size() > 0) {
        for (Group *writer : writers[part]) {
          int64_t inPart = writer->slot ? rebased(writer->slot->offset, part.shape(), strides) : 0;
          writer->slot = {root.result(), start * strides[axis] + inPart};
          writer->overwritable.clear();
          all.push_back(writer);
        }
        std::erase(group.operands, part);
      }
      start += part.shape()[axis];
    }
    if (group.operands.empty() && all.size() <= mostNestedParts)
      writers[root.result()] = std::move(all);
  }
  std::erase_if(groups, [](const Group &group) {
    return group.root().as<Concat>() && group.operands.empty();
  });
}

} // namespace ingot
