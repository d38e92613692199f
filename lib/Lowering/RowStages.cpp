#include "Lowering/RowStages.h"

#include "IR/Rewrite.h"
#include "Lowering/Addresses.h"
#include "Lowering/Reshapes.h"
#include "Lowering/RowRegions.h"
#include "Ops/MatMul.h"
#include "Ops/Movement.h"
#include "Ops/Reduce.h"

#include <algorithm>
#include <map>
#include <ranges>

namespace ingot {
namespace {

using Role = RowStages::Buffer::Role;

/// How many nodes a stage looks through on the way to an operand's memory.
constexpr int deepestTrace = 12;

/// What is known of the nodes around the regions.
struct Surroundings {
  PerValue<int> uses;
  std::vector<bool> epilogues;
  /// By the id of its exit.
  std::map<size_t, RowRegion> regions;
};

class StageBuilder {
public:
  StageBuilder(const RowRegion &region, const Surroundings &around)
      : region_(region), around_(around), op_(region.exit().result().type()) {
    op_.rows = region.rows;
  }

  Value build(Rewriter &r) {
    chooseHomes();
    for (const Node *node : region_.members) {
      if (homes_.at(node) == node)
        addStage(*node);
      op_.operations += node->op->countOperations(*node);
      if (!node->as<Reshape>())
        op_.operators += fmt::format("{}{}", op_.operators.empty() ? "" : "+", node->op->kind());
    }
    std::erase(sources_, Value());
    Value result = r.graph().apply(std::move(op_), r.map(sources_));
    auto isReduction = [](const Node *node) { return node->as<Reduce>() != nullptr; };
    r.graph().setLayer(result.node(), (*std::ranges::find_if(region_.members, isReduction))->layer);
    return result;
  }

private:
  /// From the last member back: a node joins its users' stage if they all have the same.
  void chooseHomes() {
    std::map<const Node *, const Node *> wanted;
    for (const Node *node : std::views::reverse(region_.members)) {
      const Node *home = wanted[node];
      bool joins = home && (node->as<Elementwise>() || (node->as<MatMul>() && !home->as<Reduce>() &&
                                                        !products_.contains(home)));
      home = homes_[node] = joins ? home : node;
      if (node->as<MatMul>())
        products_[home] = node;
      for (Value operand : node->operands) {
        bool canCompute =
            node->as<Reduce>() ||
            (node->as<Elementwise>() && operand.type().size() == node->result().type().size());
        auto [entry, isNew] = wanted.try_emplace(&operand.node(), home);
        if (!canCompute || entry->second != home)
          entry->second = nullptr;
      }
    }
  }

  void addStage(const Node &node) {
    bool isLast = &node == region_.members.back();
    if (node.as<Reshape>() && !isLast) {
      locals_[&node] = locals_.at(&node.operands[0].node());
      return;
    }
    RowStages::Stage stage;
    if (auto product = products_.find(&node); product != products_.end())
      stage.product = productOf(*product->second);
    if (const auto *reduce = node.as<Reduce>()) {
      Value x = node.operands[0];
      begin(*asRows(x.shape(), op_.rows));
      read(x, x.shape());
      stage.nest = end();
      stage.nest.reduction = {reduce->combiner, std::move(stage.nest.result)};
      stage.nest.result = {{node.result().kind(), Term::Accumulator{}}};
      stage.nest.insertAxis(--stage.nest.parallelRank, true);
    } else {
      begin(*asRows(node.result().shape(), op_.rows));
      compute(node);
      stage.nest = end();
    }
    if (isLast)
      storeAsResult(stage.nest);
    else
      locals_[&node] = storeAsLocal(stage.nest);
    op_.stages.push_back(std::move(stage));
  }

  RowStages::Product productOf(const Node &matmul) {
    Value left = matmul.operands[0];
    Value right = matmul.operands[1];
    RowStages::Product product{.rowsPerMatrix = left.shape()[left.rank() - 2]};
    if (homes_.contains(&left.node())) {
      product.row = locals_.at(&left.node());
    } else {
      begin(*asRows(left.shape(), op_.rows));
      read(left, left.shape());
      product.row = storeAsLocal(op_.stages.emplace_back(RowStages::Stage{end()}).nest);
    }
    begin(right.shape());
    Mark start = mark();
    trace(right, true, 0);
    if (!isContiguous(start, right.rank() - 1) && !isContiguous(start, right.rank() - 2))
      loadInstead(start, right);
    product.matrix = end();
    return product;
  }

  size_t addBuffer(RowStages::Buffer buffer, Value source = {}) {
    op_.buffers.push_back(buffer);
    sources_.push_back(source);
    return sources_.size() - 1;
  }

  /// Locals are as wide as registers, so 16-bit floats are not rounded between stages.
  size_t storeAsLocal(LoopNest &nest) {
    ElemKind kind = nest.result.back().kind;
    if (isFloat(kind) && arithmeticKind(kind) != kind) {
      kind = arithmeticKind(kind);
      nest.result.push_back({kind, Term::Apply{Opcode::Cast, {nest.result.size() - 1}}});
    }
    nest.resultAddress = Affine{0, Index(nest.extents.size())};
    nest.resultAddress->strides[nest.parallelRank - 1] = 1;
    return nest.resultArgument =
               addBuffer({Role::Local, kind, nest.extents[nest.parallelRank - 1]});
  }

  void storeAsResult(LoopNest &nest) {
    Affine address = denseAddress(op_.result.shape());
    if (region_.transpose) {
      Index strides = address.strides;
      for (size_t axis = 0; int64_t source : region_.transpose->as<Transpose>()->permutation)
        address.strides[source] = strides[axis++];
    }
    Shape parallel = nest.extents;
    parallel.resize(nest.parallelRank);
    nest.resultAddress = afterReshape(address, region_.members.back()->result().shape(), parallel);
    nest.resultAddress.value().strides.resize(nest.extents.size());
    nest.resultArgument = addBuffer({Role::Result, op_.result.kind()});
  }

  void begin(Shape extents) {
    extents_ = std::move(extents);
    computed_.clear();
  }
  LoopNest end() {
    return {
        .extents = extents_, .parallelRank = extents_.size(), .result = std::exchange(terms_, {})};
  }
  size_t append(Term term) {
    terms_.push_back(std::move(term));
    return terms_.size() - 1;
  }

  size_t compute(const Node &member) {
    const Type &type = member.result().type();
    if (member.as<MatMul>())
      return append({type.kind(), Term::Accumulator{}});
    if (member.as<Reshape>())
      return append({type.kind(), Term::Apply{Opcode::Cast, {readLocal(member.operands[0])}}});
    Term::Apply apply{member.as<Elementwise>()->opcode};
    for (Value operand : member.operands)
      apply.operands.push_back(read(operand, type.shape()));
    return append({type.kind(), apply});
  }

  /// The term for `value`, which broadcasts to `shape`.
  size_t read(Value value, const Shape &shape) {
    const Node *node = &value.node();
    if (!homes_.contains(node))
      return readOperand(value, shape);
    if (!computed_.contains(node))
      computed_[node] = locals_.contains(node) ? readLocal(value) : compute(*node);
    return computed_[node];
  }

  size_t readLocal(Value value) {
    size_t local = locals_.at(&value.node());
    Affine address{0, Index(extents_.size())};
    address.strides.back() = op_.buffers[local].width > 1 ? 1 : 0;
    return append({op_.buffers[local].kind, Term::Load{local, address}});
  }

  size_t readOperand(Value value, const Shape &shape) {
    Mark start = mark();
    auto place = [&](const Affine &address) {
      return afterReshape(afterBroadcast(address, value.shape(), shape.size()), shape, extents_);
    };
    trace(value, value.shape() == shape, 0);
    if (!mapAddresses(start, place) || !isContiguous(start, extents_.size() - 1)) {
      loadInstead(start, value);
      mapAddresses(start, place);
    }
    return terms_.size() - 1;
  }

  /// A point that the terms and the buffers can be taken back to.
  struct Mark {
    size_t terms;
    size_t buffers;
  };
  Mark mark() const { return {terms_.size(), sources_.size()}; }

  /// Appends the terms of a value from outside, with addresses along its own axes. It reads through
  /// views, and computes what no other kernel would.
  void trace(Value value, bool mayCompute, int depth) {
    const Node &node = value.node();
    Mark start = mark();
    bool isOpen = depth < deepestTrace && !around_.regions.contains(node.id);
    mayCompute = mayCompute && around_.uses[value] == 1;
    if (isOpen && isView(node)) {
      trace(node.operands[0], mayCompute && !node.as<Broadcast>(), depth + 1);
      if (mapAddresses(start, [&](const Affine &address) { return afterView(address, node); }))
        return;
    } else if (isOpen && mayCompute && node.as<Elementwise>() && !around_.epilogues[node.id]) {
      Term::Apply apply{node.as<Elementwise>()->opcode};
      for (Value operand : node.operands) {
        Mark first = mark();
        trace(operand, operand.shape() == value.shape(), depth + 1);
        mapAddresses(first, [&](const Affine &address) {
          return std::optional(afterBroadcast(address, operand.shape(), value.rank()));
        });
        apply.operands.push_back(terms_.size() - 1);
      }
      append({value.kind(), apply});
      return;
    }
    loadInstead(start, value);
  }

  void loadInstead(Mark start, Value value) {
    terms_.resize(start.terms);
    op_.buffers.resize(start.buffers);
    sources_.resize(start.buffers);
    if (std::optional<double> literal = asLiteral(value)) {
      append({value.kind(), Term::Literal{*literal}});
      return;
    }
    size_t buffer = std::ranges::find(sources_, value) - sources_.begin();
    if (buffer == sources_.size())
      addBuffer({Role::Operand, value.kind()}, value);
    append({value.kind(), Term::Load{buffer, denseAddress(value.shape())}});
  }

  /// Returns whether every address since `start` could be mapped.
  bool mapAddresses(Mark start, FunctionRef<std::optional<Affine>(const Affine &)> map) {
    for (Term &term : std::span(terms_).subspan(start.terms)) {
      if (auto *load = std::get_if<Term::Load>(&term.form)) {
        std::optional<Affine> mapped = map(load->address);
        if (!mapped)
          return false;
        load->address = *mapped;
      }
    }
    return true;
  }

  bool isContiguous(Mark start, size_t axis) const {
    return !gathersAlong(std::span(terms_).subspan(start.terms), axis);
  }

  const RowRegion &region_;
  const Surroundings &around_;
  RowStages op_;
  /// For each buffer, its value if it is an operand.
  std::vector<Value> sources_;
  /// For each member, the one whose stage computes it.
  std::map<const Node *, const Node *> homes_;
  /// By home: the matmul in its stage, and the buffer of its result.
  std::map<const Node *, const Node *> products_;
  std::map<const Node *, size_t> locals_;

  // The nest under way.
  Shape extents_;
  Expression terms_;
  std::map<const Node *, size_t> computed_;
};

} // namespace

bool RowStages::Stage::reads(size_t buffer) const {
  auto loadsBuffer = [&](const Term &term) {
    const auto *load = std::get_if<Term::Load>(&term.form);
    return load && load->argument == buffer;
  };
  return (product && product->row == buffer) || std::ranges::any_of(nest.result, loadsBuffer) ||
         (nest.reduction && std::ranges::any_of(nest.reduction->element, loadsBuffer));
}

size_t RowStages::operandCount() const {
  return std::ranges::count(buffers, Role::Operand, &Buffer::role);
}

Function fuseRows(Function function) {
  const Graph &graph = function.graph();
  Surroundings around{countUses(graph), findEpilogues(graph)};
  for (const RowRegion &region : findRowRegions(graph))
    around.regions.emplace(region.exit().id, region);
  auto isExit = [&](const Node &node) { return around.regions.contains(node.id); };
  return rewriteEach(isExit, std::move(function), [&](Rewriter &r, const Node &node) {
    return StageBuilder(around.regions.at(node.id), around).build(r);
  });
}

} // namespace ingot
