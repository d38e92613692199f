// Writes out a plan as the function of one device.
#include "Ops/Arrays.h"
#include "Ops/Axes.h"
#include "Ops/Collectives.h"
#include "Ops/Fft.h"
#include "Support/Arithmetic.h"
#include "Support/FunctionRef.h"
#include "Transforms/ShardPieces.h"

#include <glog/logging.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace ingot::sharding {
namespace {

/// The part of a step that is being written. By default that is all of it.
struct Chunk {
  const Chain *chain = nullptr;
  int64_t index = 0;

  bool cuts(size_t axis) const { return chain && chain->axis == axis; }
  Mesh::Stretch of(int64_t extent) const {
    int64_t first = extent * index / chain->chunks;
    return {first, extent * (index + 1) / chain->chunks - first};
  }
  Value of(Value x, size_t axis) const {
    auto [first, count] = of(x.shape()[axis]);
    return slice(x, static_cast<int64_t>(axis), first, count);
  }
};

/// Where each device's chunk lies in a value that is whole along the axis of their `split`.
struct Scattered {
  int64_t rows, stride;
  Shape starts, sizes;

  Scattered(std::span<const int64_t> shape, const Holding &split, Chunk chunk)
      : rows(product(shape.first(split.axis))), stride(product(shape.subspan(split.axis))) {
    int64_t inner = stride / shape[split.axis];
    for (size_t position = 0; position + 1 < split.cuts.size(); ++position) {
      auto [first, count] = chunk.of(split.lengthAt(position));
      starts.push_back((split.cuts[position] + first) * inner);
      sizes.push_back(rows * count * inner);
    }
  }
};

class Writer {
public:
  Writer(const Plan &plan, std::span<const Chain> chains, const Mesh &mesh, int64_t device,
         Graph &graph)
      : plan_(plan), mesh_(mesh), device_(device), graph_(graph), values_(plan.steps.size()),
        chainOf_(plan.steps.size()), onlyUsers_(plan.onlyUsers()) {
    for (const Chain &chain : chains)
      for (size_t step : chain.steps)
        chainOf_[step] = &chain;
  }

  Value valueOf(size_t step) const { return values_[step].back(); }

  void write(const Turn &turn) {
    size_t index = turn.steps[0];
    if (plan_.steps[index].kind == Step::Kind::AllReduce)
      inLayerOf(index, [&] { allReduce(turn); });
    else if (!chainOf_[index])
      write(index, {});
    else if (index == chainOf_[index]->steps.back())
      write(*chainOf_[index]);
  }

private:
  void inLayerOf(size_t index, FunctionRef<void()> work) {
    size_t firstNew = graph_.size();
    work();
    for (size_t id = firstNew; id < graph_.size(); ++id)
      graph_.setLayer(graph_.node(id), plan_.steps[index].node->layer);
  }

  void write(size_t index, Chunk chunk) {
    inLayerOf(index, [&] {
      bool moves = plan_.steps[index].kind == Step::Kind::Move;
      values_[index].push_back(moves ? move(index, chunk) : compute(index, chunk));
    });
  }

  /// What follows an exchange runs one chunk behind it.
  void write(const Chain &chain) {
    for (int64_t time = 0; std::ssize(values_[chain.steps.back()]) < chain.chunks; ++time) {
      for (int64_t index = time; size_t step : chain.steps) {
        if (index >= 0 && index < chain.chunks)
          write(step, {&chain, index});
        index -= plan_.steps[step].kind == Step::Kind::Move ? 1 : 0;
      }
    }
    const Step &last = plan_.steps[chain.steps.back()];
    Values &chunks = values_[chain.steps.back()];
    std::optional<AllToAll> exchange = asAllToAll(plan_, last);
    inLayerOf(chain.steps.back(), [&] {
      chunks = {exchange && exchange->joinedAxis == chain.axis
                    ? reshape(graph_.apply(JoinChunks(chain.chunks), chunks), localShape(last))
                    : concat(chunks, static_cast<int64_t>(chain.axis))};
    });
  }

  Shape localShape(const Step &step, Chunk chunk = {}) const {
    Shape shape = step.globalType().shape();
    for (size_t meshAxis = 0; const Holding &holding : step.holdings) {
      int64_t position = mesh_.positionOf(device_, meshAxis++);
      if (holding.isSplit())
        shape[holding.axis] = holding.blocks * holding.lengthAt(position);
    }
    if (chunk.chain)
      shape[chunk.chain->axis] = chunk.of(shape[chunk.chain->axis]).count;
    return shape;
  }

  /// `axis` is the one of the operand that the chunks cut, if they do.
  Value operandFor(size_t operand, Chunk chunk, std::optional<size_t> axis) const {
    if (chunk.chain && chainOf_[operand] == chunk.chain)
      return values_[operand][chunk.index];
    return chunk.chain && axis ? chunk.of(valueOf(operand), *axis) : valueOf(operand);
  }

  /// If the step's value passes between an all-to-all and an Fft along the same axis, the cuts by
  /// which it is packed there. The transform then does the packing or the unpacking.
  Shape packingOf(size_t index) const {
    std::optional<size_t> user = onlyUsers_[index];
    if (!user || chainOf_[index] != chainOf_[*user])
      return {};
    auto transforms = [&](const Step &step, size_t axis) {
      const auto *fft = step.kind == Step::Kind::Compute ? step.node->as<Fft>() : nullptr;
      return fft && std::cmp_equal(fft->axis, axis) &&
             product(std::span(step.globalType().shape()).first(axis)) > 1;
    };
    const Step &step = plan_.steps[index];
    const Step &next = plan_.steps[*user];
    if (auto exchange = asAllToAll(plan_, next); exchange && transforms(step, exchange->splitAxis))
      return next.holdings[next.meshAxis].cuts;
    if (auto exchange = asAllToAll(plan_, step); exchange && transforms(next, exchange->joinedAxis))
      return plan_.steps[step.operands[0]].holdings[step.meshAxis].cuts;
    return {};
  }

  const Node &append(const std::shared_ptr<Collective> &op, const Step &step, Values operands) {
    op->meshAxis = static_cast<int64_t>(step.meshAxis);
    op->number = collectives_++;
    return graph_.append(op, std::move(operands));
  }

  Value compute(size_t index, Chunk chunk) {
    const Step &step = plan_.steps[index];
    const Node &node = *step.node;
    const std::string &name = node.result().name();
    Shape shape = localShape(step, chunk);
    if (node.as<Input>())
      return graph_.addInput(name, step.globalType().withShape(shape));
    std::vector<std::optional<size_t>> axes(step.operands.size());
    if (chunk.chain)
      axes = operandAxesFor(node, chunk.chain->axis);
    Values operands;
    for (size_t operand : step.operands)
      operands.push_back(operandFor(operand, chunk, axes[operands.size()]));

    std::shared_ptr<const Op> op = operatorForPart(node, shape);
    if (const auto *fft = node.as<Fft>()) {
      auto packing = std::make_shared<Fft>(*fft);
      if (Shape cuts = packingOf(step.operands[0]); !cuts.empty())
        packing->operandCuts = cuts;
      if (Shape cuts = packingOf(index); !cuts.empty())
        packing->resultCuts = cuts;
      op = packing;
    }
    Value result = graph_.append(op, operands).result();
    CHECK(result.shape() == shape) << "the dimensions of " << node.describe() << " are wrong";
    if (!name.empty() && !graph_.hasName(name))
      graph_.setName(result, name);
    return result;
  }

  void allReduce(const Turn &turn) {
    const Step &first = plan_.steps[turn.steps[0]];
    Values operands;
    for (size_t index : turn.steps)
      operands.push_back(valueOf(plan_.steps[index].operands[0]));
    auto op = std::make_shared<AllReduce>(first.combiner, std::ssize(operands));
    op->inBackground = turn.isBucket;
    for (Value result : append(op, first, operands).allResults())
      values_[turn.steps[result.result()]] = {result};
  }

  Value move(size_t index, Chunk chunk) {
    const Step &step = plan_.steps[index];
    const Holding &to = step.holdings[step.meshAxis];
    const Holding &from = plan_.steps[step.operands[0]].holdings[step.meshAxis];
    size_t position = mesh_.positionOf(device_, step.meshAxis);
    if (from.isSplit())
      return exchange(index, chunk, from, to);
    Value x = valueOf(step.operands[0]);
    if (to.isSplit())
      return reshape(takeStretch(x, to, position), localShape(step));
    if (isZeros(step.node->result()))
      return x;
    // Every device keeps using x, or it would drop the collectives that x comes from.
    return select(Builder(graph_).scalar(ElemKind::Bool, position == 0 ? 1 : 0), x, 0);
  }

  Value exchange(size_t index, Chunk chunk, const Holding &from, const Holding &to) {
    const Step &step = plan_.steps[index];
    size_t position = mesh_.positionOf(device_, step.meshAxis);
    auto op = std::make_shared<Exchange>();
    op->chunk = chunk.index;
    op->inBackground = chunk.chain != nullptr;

    Value x = valueOf(step.operands[0]);
    if (!to.isSplit()) {
      op->starts.resize(from.cuts.size() - 1);
      op->sent.resize(op->starts.size(), x.type().size());
    } else if (chunk.cuts(to.axis)) {
      Scattered leaving(x.shape(), to, chunk);
      op->rows = leaving.rows;
      op->operandStride = leaving.stride;
      op->starts = leaving.starts;
      op->sent = leaving.sizes;
    } else {
      x = operandFor(step.operands[0], chunk, chunk.chain ? chunk.chain->axis : 0);
      Pieces leaving = piecesOf(x.shape(), to, from, position);
      if (packingOf(step.operands[0]).empty())
        x = pack(x, leaving);
      op->sent = op->starts = leaving.sizes();
      std::exclusive_scan(op->sent.begin(), op->sent.end(), op->starts.begin(), int64_t{0});
    }

    if (chunk.cuts(from.axis)) {
      Scattered arriving(localShape(step), from, chunk);
      op->rows = arriving.rows;
      op->resultStride = arriving.stride;
      op->landings = arriving.starts;
      op->received = arriving.sizes;
      return append(op, step, {x}).result();
    }
    Shape shape = localShape(step, chunk);
    Pieces arriving = piecesOf(shape, from, to, position);
    op->received = arriving.sizes();
    Value runs = append(op, step, {x}).result();
    return reshape(packingOf(index).empty() ? unpack(runs, arriving) : runs, shape);
  }

  const Plan &plan_;
  const Mesh &mesh_;
  int64_t device_;
  Graph &graph_;
  /// For each step its value or, within a chain, its chunks.
  std::vector<Values> values_;
  std::vector<const Chain *> chainOf_;
  std::vector<std::optional<size_t>> onlyUsers_;
  int64_t collectives_ = 0;
};

} // namespace

Values writeSteps(const Plan &plan, std::span<const Turn> turns, std::span<const Chain> chains,
                  const Mesh &mesh, int64_t device, Graph &graph) {
  Writer writer(plan, chains, mesh, device, graph);
  for (const Turn &turn : turns)
    writer.write(turn);
  Values outputs;
  for (size_t step : plan.outputs)
    outputs.push_back(writer.valueOf(step));
  return outputs;
}

} // namespace ingot::sharding
