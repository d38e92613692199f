#include "Lowering/Fft/Stage.h"

#include "IR/Rewrite.h"
#include "Lowering/Addresses.h"
#include "Lowering/Fft/LongTransforms.h"
#include "Ops/Fft.h"
#include "Ops/Movement.h"
#include "Support/Arithmetic.h"

#include <algorithm>
#include <array>

namespace ingot::fft {
namespace {

/// Keeps a long chain of views from taking quadratic time.
constexpr size_t mostViews = 8;

struct Scaling {
  Value operand;
  double factor;
};

std::optional<Scaling> asScaling(const Node &node) {
  if (!hasOpcode(node, Opcode::Mul) || node.result().kind() != ElemKind::F32)
    return std::nullopt;
  for (size_t index : {0, 1}) {
    const Tensor *factor = constantOf(node.operands[index]);
    Value other = node.operands[1 - index];
    if (factor && factor->size() == 1 && other.type() == node.result().type())
      return Scaling{other, factor->toValues()[0]};
  }
  return std::nullopt;
}

/// Whether the two differ only in how much they have of the transformed axis and of the parts.
bool isCornerOf(Shape part, const Shape &whole, size_t axis) {
  bool isEmpty = product(part) == 0;
  part[axis] = whole[axis];
  part.back() = whole.back();
  return !isEmpty && part == whole;
}

bool areAll(const Shape &numbers, int64_t number) {
  return std::ranges::count(numbers, number) == std::ssize(numbers);
}

bool addsZerosAtEnd(const Node &node, size_t axis) {
  const auto *pad = node.as<Pad>();
  return pad && pad->fill == 0 && areAll(pad->before, 0) &&
         isCornerOf(node.operands[0].shape(), node.result().shape(), axis);
}

bool cutsOffEnd(const Node &node, size_t axis) {
  const auto *slice = node.as<Slice>();
  return slice && areAll(slice->starts, 0) && areAll(slice->steps, 1) &&
         isCornerOf(slice->shape, node.operands[0].shape(), axis);
}

bool dropsLastAxis(const Node &node) {
  const Shape &from = node.operands[0].shape();
  return node.as<Reshape>() && node.result().shape() == Shape(from.begin(), from.end() - 1);
}

bool convertsFloats(const Node &node) {
  return hasOpcode(node, Opcode::Cast) && isFloat(node.operands[0].kind()) &&
         isFloat(node.result().kind());
}

/// Whether the parts, and the last axis before them that is longer than 1, have no gaps.
bool hasDenseRows(const Affine &address, const Shape &shape) {
  size_t axis = shape.size() - 1;
  if (shape[axis] == 2 && address.strides[axis] != 1)
    return false;
  while (axis-- > 0)
    if (shape[axis] > 1)
      return address.strides[axis] == shape.back();
  return true;
}

/// For an array of `shape`, whose last axis has the parts.
Side sideAt(Affine address, const Shape &shape, size_t axis, ElemKind kind) {
  Side side{.kind = kind,
            .isReal = shape.back() == 1,
            .cuts = {0, shape[axis]},
            .offset = address.offset,
            .step = address.strides[axis],
            .strides = std::move(address.strides)};
  side.strides.resize(shape.size() - 1);
  side.growth.resize(shape.size() - 1);
  return side;
}

Side packedSide(const Shape &shape, size_t axis, const Shape &cuts) {
  Side side = sideAt({0, stridesOf(shape)}, shape, axis, ElemKind::F32);
  side.cuts = cuts;
  side.pieceStride = product(shape) / shape[axis];
  for (size_t outer = 0; outer < axis; ++outer)
    side.growth[outer] = std::exchange(side.strides[outer], 0) / shape[axis];
  return side;
}

/// For each Fft, the nodes after it that its stores can do. Each is the only user of the one
/// before.
class Epilogues {
public:
  explicit Epilogues(const Graph &graph) : chains_(graph.size()), isPassed_(graph.size()) {
    PerValue<int> uses = countUses(graph);
    for (const Node &node : graph.nodes()) {
      if (node.as<Fft>())
        chains_[node.id] = {&node};
      for (Value operand : node.operands) {
        std::vector<const Node *> &chain = chains_[operand.node().id];
        if (chain.empty() || uses[operand] > 1 || !continues(chain, node))
          continue;
        isPassed_[operand.node().id] = true;
        chains_[node.id] = std::move(chain);
        chains_[node.id].push_back(&node);
      }
    }
  }

  /// From the Fft, or empty if no epilogue ends here.
  std::span<const Node *const> endingAt(const Node &node) const {
    return isPassed_[node.id] ? std::span<const Node *const>() : chains_[node.id];
  }

private:
  static bool continues(const std::vector<const Node *> &chain, const Node &node) {
    const Fft &fft = *chain[0]->as<Fft>();
    Value last = chain.back()->result();
    if (last.kind() != ElemKind::F32)
      return false;
    if (asScaling(node))
      return true;
    bool hasParts = last.rank() == chain[0]->result().rank();
    return fft.resultCuts.empty() &&
           (convertsFloats(node) ||
            (hasParts && (cutsOffEnd(node, fft.axis) || dropsLastAxis(node))));
  }

  std::vector<std::vector<const Node *>> chains_;
  std::vector<bool> isPassed_;
};

class StageMaker {
public:
  StageMaker(std::span<const Node *const> chain, Value operand, int largestRadix)
      : fft_(*chain[0]->as<Fft>()), source_(operand), operators_{fft_.kind()} {
    const Shape &shape = operand.shape();
    stage_.plan = Plan(shape[fft_.axis], fft_.inverse, largestRadix);
    stage_.axis = fft_.axis;
    stage_.operations = fft_.countOperations(*chain[0]);
    stage_.result = chain.back()->result().type();
    stage_.lines.extents = Shape(shape.begin(), shape.end() - 1);
    stage_.lines.extents[fft_.axis] = 1;
    stage_.lines.from = fft_.operandCuts.empty() ? absorbPrologue()
                                                 : packedSide(shape, fft_.axis, fft_.operandCuts);
    for (const Node *node : chain.subspan(1)) {
      operators_.push_back(node->op->kind());
      if (std::optional<Scaling> scaling = asScaling(*node))
        stage_.scale *= scaling->factor;
    }
    Shape stored = stage_.result.shape();
    stored.resize(shape.size(), 1);
    stage_.lines.to = fft_.resultCuts.empty()
                          ? sideAt({0, stridesOf(stored)}, stored, fft_.axis, stage_.result.kind())
                          : packedSide(shape, fft_.axis, fft_.resultCuts);
  }

  Value append(Graph &graph) {
    const Plan &plan = stage_.plan;
    std::vector<double> indices;
    for (int64_t position = 0; position < plan.length; ++position)
      indices.push_back(static_cast<double>(plan.convolves() ? position : plan.slotOf(position)));
    for (Side *side : {&stage_.lines.from, &stage_.lines.to}) {
      side->cutsIndex = std::ssize(indices);
      indices.insert(indices.end(), side->cuts.begin(), side->cuts.end());
    }
    stage_.operators = fmt::to_string(fmt::join(operators_, "+"));
    Builder b(graph);
    Values operands = {
        source_, b.constant(plan.factors()),
        b.constant(Tensor::fromValues({ElemKind::I32, {std::ssize(indices)}}, indices))};
    return graph.apply(std::move(stage_), operands);
  }

private:
  void absorb(Value earlier) {
    operators_.insert(operators_.begin(), source_.node().op->kind());
    source_ = earlier;
  }

  Side absorbPrologue() {
    while (true) {
      if (std::optional<Scaling> scaling = asScaling(source_.node())) {
        stage_.scale *= scaling->factor;
        absorb(scaling->operand);
      } else if (addsZerosAtEnd(source_.node(), fft_.axis)) {
        absorb(operandOf(source_));
      } else {
        break;
      }
    }
    Shape shape = source_.shape();
    std::vector<const Node *> views = listViews();
    std::optional<Affine> address;
    while (!(address = addressThrough(views)) || !hasDenseRows(*address, shape))
      views.pop_back();
    for (const Node *view : views)
      absorb(view->operands[0]);
    return sideAt(*address, shape, fft_.axis, source_.kind());
  }

  /// From the last to the first. One of them may be a cast.
  std::vector<const Node *> listViews() const {
    std::vector<const Node *> views;
    for (Value value = source_; views.size() < mostViews; value = operandOf(value)) {
      if (!isView(value.node()) && (value.kind() != ElemKind::F32 || !convertsFloats(value.node())))
        break;
      views.push_back(&value.node());
    }
    return views;
  }

  std::optional<Affine> addressThrough(std::span<const Node *const> views) const {
    std::optional<Affine> address =
        denseAddress((views.empty() ? source_ : views.back()->operands[0]).shape());
    for (size_t index = views.size(); address && index-- > 0;)
      if (isView(*views[index]))
        address = afterView(*address, *views[index]);
    return address;
  }

  const Fft &fft_;
  Value source_;
  std::vector<std::string_view> operators_;
  Stage stage_;
};

} // namespace

bool Stage::canWorkInPlace(const Type &source) const {
  const Side &from = lines.from;
  const Side &to = lines.to;
  for (size_t index = 0; index < lines.extents.size(); ++index)
    if (lines.extents[index] > 1 &&
        (from.strides[index] != to.strides[index] || from.growth[index] != to.growth[index]))
      return false;
  return source.bytes() == result.bytes() && from.kind == to.kind && from.isReal == to.isReal &&
         from.cuts == to.cuts && from.offset == to.offset && from.step == to.step;
}

Lines linesOf(const Group &group) {
  const Stage &stage = *group.root().as<Stage>();
  Lines lines = stage.lines;
  auto &[extents, from, to] = lines;
  if (group.slot) {
    to.offset = group.slot->offset;
    to.strides = stridesOf(group.slot->whole.shape());
    to.strides.resize(extents.size());
    to.step = to.strides[stage.axis];
    to.growth.assign(extents.size(), 0);
  }
  std::array lists = {&from.strides, &from.growth, &to.strides, &to.growth};
  if (coalesceAxes(extents, lists, 0, extents.size()) == 0) {
    extents = {1};
    for (Index *list : lists)
      *list = {0};
  }
  return lines;
}

Function makeStages(Function function, Limits limits) {
  Function split = splitLongTransforms(std::move(function), limits.mostPoints);
  Epilogues epilogues(split.graph());
  auto makeStage = [&](Rewriter &r, const Node &node) -> Replacement {
    std::span<const Node *const> chain = epilogues.endingAt(node);
    if (chain.empty())
      return keep;
    return StageMaker(chain, r.map(chain[0]->operands[0]), limits.largestRadix).append(r.graph());
  };
  return rewriteIfAny(isA<Fft>, std::move(split), makeStage);
}

} // namespace ingot::fft
