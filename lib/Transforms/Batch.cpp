// A value that depends on an input holds the requests' elements one request after another. So
// [d, ...] is read, by free reshapes, either "stacked" as [count, d, ...] or "merged" as
// [count * d, ...]. Nodes take the merged form where they can: that gives the graph that the model
// has at a larger batch size, with no reshape in the way of fusion.
#include "Transforms/Batch.h"

#include "Ops/Arrays.h"
#include "Ops/Complex.h"
#include "Ops/Conv.h"
#include "Ops/Fft.h"
#include "Ops/Lookup.h"
#include "Ops/MatMul.h"
#include "Ops/Movement.h"
#include "Ops/Ordered.h"
#include "Ops/Pool.h"
#include "Ops/Reduce.h"
#include "Support/Arithmetic.h"

#include <algorithm>

namespace ingot {
namespace {

Shape prefixed(int64_t first, Shape rest) {
  rest.insert(rest.begin(), first);
  return rest;
}

/// The shape of an operand, with as many axes as `user` has if that broadcasts it.
Shape alignedShape(Value operand, const Node &user) {
  Shape shape = operand.shape();
  if (user.as<Elementwise>() || user.as<Broadcast>())
    shape.insert(shape.begin(), user.result().rank() - shape.size(), 1);
  return shape;
}

bool isPacked(const Fft &fft) { return !fft.operandCuts.empty() || !fft.resultCuts.empty(); }

class Batcher {
public:
  Batcher(const Graph &from, Graph &to, int64_t count)
      : from_(from), to_(to), count_(count), map_(from), varies_(from) {}

  void run() {
    for (const Node &node : from_.nodes()) {
      size_t firstNew = to_.size();
      varies_[node.result()] = node.as<Input>() || countVarying(node.operands) > 0;
      map_[node.result()] = withContext(node.describe(), [&] { return translate(node); });
      for (size_t id = firstNew; id < to_.size(); ++id)
        to_.setLayer(to_.node(id), node.layer);
    }
    for (const auto &[name, value] : from_.outputs())
      to_.addOutput(name, varies_[value]
                              ? stacked(value, value.shape())
                              : broadcastTo(map_[value], prefixed(count_, value.shape())));
    to_.removeDeadNodes();
  }

private:
  enum class Form : uint8_t { Stacked, Merged };

  size_t countVarying(const Values &old) const {
    return std::ranges::count_if(old, [&](Value x) { return varies_[x]; });
  }

  /// What has become of `old`, in another shape.
  Value view(Value old, const Shape &shape) const {
    Value x = map_[old];
    return reshape(x.shape() != shape && producer<Reshape>(x) ? operandOf(x) : x, shape);
  }
  Value stacked(Value old, const Shape &shape) const { return view(old, prefixed(count_, shape)); }
  Shape merged(Shape shape) const {
    if (shape.empty())
      return {count_};
    shape[0] = checkedMultiply(shape[0], count_);
    return shape;
  }

  Values operandsAs(Form form, const Node &node) const {
    Values operands;
    for (Value old : node.operands) {
      Shape shape = alignedShape(old, node);
      operands.push_back(!varies_[old]          ? map_[old]
                         : form == Form::Merged ? view(old, merged(shape))
                                                : stacked(old, shape));
    }
    return operands;
  }

  Value translate(const Node &node) {
    Value old = node.result();
    if (node.as<Input>())
      return to_.addInput(old.name(), old.type().withShape(prefixed(count_, old.shape())));
    if (node.as<Reshape>() && varies_[old])
      return view(node.operands[0], merged(old.shape()));
    if (!varies_[old] || (old.rank() > 0 && keepsFirstAxisApart(node)))
      return applyMerged(node);
    Value result = applyStacked(node);
    return result ? result : applyToEach(node);
  }

  /// Whether each position on the result's first axis needs only the same position of the operands
  /// that vary, and uses the other operands as every position does.
  bool keepsFirstAxisApart(const Node &node) const {
    const Values &operands = node.operands;
    int64_t length = node.result().shape()[0];
    bool allVary = countVarying(operands) == operands.size();
    if (node.as<Elementwise>() || node.as<Broadcast>())
      return std::ranges::all_of(
          operands, [&](Value x) { return alignedShape(x, node)[0] == (varies_[x] ? length : 1); });
    if (const auto *movement = node.as<Movement>()) {
      auto [axis, offset, step] = movement->sources(operands[0].shape())[0];
      return axis == 0 && offset == 0 && step == 1 && operands[0].shape()[0] == length;
    }
    if (const auto *reduce = node.as<Reduce>())
      return !reduce->reducedAxes(operands[0].rank())[0];
    if (const auto *joined = node.as<Concat>())
      return allVary && resolveAxis(joined->axis, node.result().rank()) != 0;
    if (const auto *fft = node.as<Fft>())
      return fft->axis != 0 && !isPacked(*fft);
    if (node.as<MatMul>())
      return operands[1].rank() == 2 ? !varies_[operands[1]] : allVary;
    if (node.as<Conv>() || node.as<Gather>())
      return !varies_[operands[1]];
    return node.as<Pool>() || node.as<Scan>() || node.as<ArgSort>() || node.as<BitCast>();
  }

  Value applyMerged(const Node &node) {
    Values operands = operandsAs(Form::Merged, node);
    if (varies_[node.result()] && node.as<Broadcast>())
      return broadcastTo(operands[0], merged(node.result().shape()));
    if (varies_[node.result()] && node.as<Slice>()) {
      Slice op = *node.as<Slice>();
      op.shape = merged(op.shape);
      return to_.apply(op, operands);
    }
    return to_.append(node.op, operands).result();
  }

  /// Unset where it would take a copy, for each request, of an operand that they share.
  Value applyStacked(const Node &node) {
    Values operands = operandsAs(Form::Stacked, node);
    Value x = operands[0];
    bool allVary = countVarying(node.operands) == operands.size();
    auto shifted = [&](Shape axes) {
      for (int64_t &axis : axes)
        axis = static_cast<int64_t>(resolveAxis(axis, x.rank() - 1)) + 1;
      return axes;
    };
    if (node.as<Elementwise>() || node.as<BitCast>() || node.as<Reinterpret>())
      return to_.append(node.op, operands).result();
    if (const auto *op = node.as<Fft>(); op && !isPacked(*op))
      return to_.apply(Fft(op->axis + 1, op->inverse), operands);
    if (node.as<MatMul>() && allVary) { // Each request has one matrix on the right.
      int64_t depth = extent(x, -1);
      x = view(node.operands[0], {count_, x.type().size() / count_ / depth, depth});
      return Builder(to_).matmul(x, operands[1]);
    }
    if (node.as<Broadcast>())
      return broadcastTo(x, prefixed(count_, node.result().shape()));
    if (const auto *op = node.as<Transpose>())
      return transpose(x, prefixed(0, shifted(op->permutation)));
    if (const auto *op = node.as<Pad>())
      return Builder(to_).pad(x, prefixed(0, op->before), prefixed(0, op->after), op->fill);
    if (node.as<Slice>()) {
      Slice op = *node.as<Slice>();
      op.starts = prefixed(0, op.starts);
      op.steps = prefixed(1, op.steps);
      op.shape = prefixed(count_, op.shape);
      return to_.apply(op, operands);
    }
    if (const auto *op = node.as<Reduce>())
      return reduce(op->combiner, x, shifted(op->axes), op->keepAxes);
    if (const auto *op = node.as<Concat>(); op && allVary)
      return concat(operands, shifted({op->axis})[0]);
    if (node.as<Gather>() && !varies_[node.operands[0]])
      return moveAxis(gather(x, operands[1], 1), 1, 0);
    return {};
  }

  Value applyToEach(const Node &node) {
    Values all = operandsAs(Form::Stacked, node);
    Values results;
    for (int64_t request = 0; request < count_; ++request) {
      Values operands = all;
      for (size_t index = 0; index < all.size(); ++index)
        if (varies_[node.operands[index]])
          operands[index] = squeeze(slice(all[index], 0, request, 1), 0);
      results.push_back(unsqueeze(to_.append(node.op, operands).result(), 0));
    }
    return concat(results, 0);
  }

  const Graph &from_;
  Graph &to_;
  int64_t count_;
  PerValue<Value> map_;
  /// Whether a value depends on an input.
  PerValue<bool> varies_;
};

} // namespace

Function batched(const Function &function, int64_t count) {
  Function result(function.name());
  Batcher(function.graph(), result.graph(), count).run();
  return result;
}

} // namespace ingot
