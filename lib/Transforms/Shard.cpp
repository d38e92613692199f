// Writes out a plan as the function of one device.
#include "Transforms/Shard.h"

#include "Ops/Arrays.h"
#include "Ops/Axes.h"
#include "Ops/Collectives.h"
#include "Support/Arithmetic.h"
#include "Transforms/ShardPlan.h"
#include "Transforms/Simplify.h"

#include <glog/logging.h>

#include <algorithm>
#include <numeric>

namespace ingot {
namespace {

using namespace sharding;

/// A tensor as a matrix whose rows each hold one piece for each device.
struct Pieces {
  int64_t rows = 1;
  Shape widths;

  int64_t rowLength() const { return std::reduce(widths.begin(), widths.end()); }
  bool areEqual() const { return std::ranges::count(widths, widths[0]) == std::ssize(widths); }
  Shape sizes() const {
    Shape all = widths;
    for (int64_t &size : all)
      size *= rows;
    return all;
  }
};

/// Which devices hold the elements of a local part of `shape` under `split`. The part's own cuts
/// are `own`: it is whole along that axis, or else the stretch at `position`.
Pieces piecesOf(const Shape &shape, const Holding &split, const Holding &own, size_t position) {
  bool isStretch = own.isSplit() && own.axis == split.axis;
  int64_t first = isStretch ? own.cuts[position] : 0;
  int64_t end = isStretch ? own.cuts[position + 1] : split.cuts.back();
  int64_t inner = product(std::span(shape).subspan(split.axis + 1));
  Pieces pieces{product(std::span(shape).first(split.axis)) * split.blocks};
  for (size_t cut = 1; cut < split.cuts.size(); ++cut)
    pieces.widths.push_back(inner * (std::clamp(split.cuts[cut], first, end) -
                                     std::clamp(split.cuts[cut - 1], first, end)));
  return pieces;
}

/// Puts each device's pieces together.
Value pack(Value x, const Pieces &pieces) {
  if (pieces.rows == 1)
    return x;
  if (pieces.areEqual())
    return transpose(reshape(x, {pieces.rows, std::ssize(pieces.widths), pieces.widths[0]}),
                     {1, 0, 2});
  x = reshape(x, {pieces.rows, pieces.rowLength()});
  Values runs;
  for (int64_t first = 0; int64_t width : pieces.widths) {
    if (width > 0)
      runs.push_back(reshape(slice(x, 1, first, width), {pieces.rows * width}));
    first += width;
  }
  return concat(runs, 0);
}

Value unpack(Value runs, const Pieces &pieces) {
  if (pieces.rows == 1)
    return runs;
  if (pieces.areEqual())
    return transpose(reshape(runs, {std::ssize(pieces.widths), pieces.rows, pieces.widths[0]}),
                     {1, 0, 2});
  Values columns;
  for (int64_t first = 0; int64_t width : pieces.widths) {
    if (width > 0)
      columns.push_back(reshape(slice(runs, 0, first, pieces.rows * width), {pieces.rows, width}));
    first += pieces.rows * width;
  }
  return concat(columns, 1);
}

Value takeStretch(Value x, const Holding &split, size_t position) {
  auto axis = static_cast<int64_t>(split.axis);
  if (split.blocks > 1) {
    Shape shape = x.shape();
    shape[axis] = split.cuts.back();
    shape.insert(shape.begin() + axis++, split.blocks);
    x = reshape(x, shape);
  }
  return slice(x, axis, split.cuts[position], split.lengthAt(position));
}

class Writer {
public:
  Writer(const Plan &plan, const Mesh &mesh, int64_t device, Graph &graph)
      : plan_(plan), mesh_(mesh), device_(device), graph_(graph), values_(plan.steps.size()) {}

  Value valueOf(size_t step) const { return values_[step]; }

  void write(const Turn &turn) {
    const Step &step = plan_.steps[turn.steps[0]];
    size_t firstNew = graph_.size();
    if (step.kind == Step::Kind::AllReduce)
      allReduce(turn);
    else
      values_[turn.steps[0]] = step.kind == Step::Kind::Move ? move(step) : compute(step);
    for (size_t id = firstNew; id < graph_.size(); ++id)
      graph_.setLayer(graph_.node(id), step.node->layer);
  }

private:
  Shape localShape(const Step &step) const {
    Shape shape = step.globalType().shape();
    for (size_t meshAxis = 0; const Holding &holding : step.holdings) {
      int64_t position = mesh_.positionOf(device_, meshAxis++);
      if (holding.isSplit())
        shape[holding.axis] = holding.blocks * holding.lengthAt(position);
    }
    return shape;
  }

  const Node &append(const std::shared_ptr<Collective> &op, const Step &step, Values operands) {
    op->meshAxis = static_cast<int64_t>(step.meshAxis);
    op->number = collectives_++;
    return graph_.append(op, std::move(operands));
  }

  Value compute(const Step &step) {
    const Node &node = *step.node;
    const std::string &name = node.result().name();
    Shape shape = localShape(step);
    if (node.as<Input>())
      return graph_.addInput(name, step.globalType().withShape(shape));
    Values operands;
    for (size_t operand : step.operands)
      operands.push_back(values_[operand]);
    Value result = graph_.append(operatorForPart(node, shape), operands).result();
    CHECK(result.shape() == shape) << "the dimensions of " << node.describe() << " are wrong";
    if (!name.empty() && !graph_.hasName(name))
      graph_.setName(result, name);
    return result;
  }

  void allReduce(const Turn &turn) {
    const Step &first = plan_.steps[turn.steps[0]];
    Values operands;
    for (size_t index : turn.steps)
      operands.push_back(values_[plan_.steps[index].operands[0]]);
    auto op = std::make_shared<AllReduce>(first.combiner, std::ssize(operands));
    op->inBackground = turn.isBucket;
    for (Value result : append(op, first, operands).allResults())
      values_[turn.steps[result.result()]] = result;
  }

  Value move(const Step &step) {
    Value x = values_[step.operands[0]];
    const Holding &from = plan_.steps[step.operands[0]].holdings[step.meshAxis];
    const Holding &to = step.holdings[step.meshAxis];
    size_t position = mesh_.positionOf(device_, step.meshAxis);
    if (to.isTerms()) {
      if (isZeros(step.node->result()))
        return x;
      // Every device keeps using x, or it would drop the collectives that x comes from.
      return select(Builder(graph_).scalar(ElemKind::Bool, position == 0 ? 1 : 0), x, 0);
    }
    Shape shape = localShape(step);
    if (from.isWhole())
      return reshape(takeStretch(x, to, position), shape);

    auto op = std::make_shared<Exchange>();
    Pieces arriving = piecesOf(shape, from, to, position);
    op->received = arriving.sizes();
    op->starts.resize(op->received.size());
    op->sent.resize(op->received.size(), x.type().size());
    if (to.isSplit()) {
      Pieces leaving = piecesOf(x.shape(), to, from, position);
      x = pack(x, leaving);
      op->sent = leaving.sizes();
      std::exclusive_scan(op->sent.begin(), op->sent.end(), op->starts.begin(), int64_t{0});
    }
    return reshape(unpack(append(op, step, {x}).result(), arriving), shape);
  }

  const Plan &plan_;
  const Mesh &mesh_;
  int64_t device_;
  Graph &graph_;
  Values values_;
  int64_t collectives_ = 0;
};

} // namespace

std::vector<Function> shard(const Function &function, const Mesh &mesh, const MeshLayouts &layouts,
                            std::span<const int64_t> devices, int64_t bucketBytes) {
  mesh.check();
  if (mesh.devices() == 1) {
    for (const auto *ports : {&function.inputs(), &function.outputs()})
      for (const NamedValue &port : *ports)
        holdingsOf(port, mesh, layouts);
    return {devices.size(), function};
  }
  // Two equal sums would be all-reduced twice.
  Function global = eliminateCommonSubexpressions(decompose(function));
  for (const Node &node : global.graph().nodes())
    require(!node.as<Collective>(), "{} is sharded already", quote(function.name()));
  Plan plan = makePlan(global.graph(), mesh, layouts);
  std::vector<Turn> turns = schedule(plan, bucketBytes);

  std::vector<Function> locals;
  for (int64_t device : devices) {
    Graph &graph = locals.emplace_back(function.name()).graph();
    Writer writer(plan, mesh, device, graph);
    for (const Turn &turn : turns)
      writer.write(turn);
    for (size_t index = 0; const NamedValue &output : global.outputs())
      graph.addOutput(output.name, writer.valueOf(plan.outputs[index++]));
    graph.removeDeadNodes();
  }
  return locals;
}

} // namespace ingot
