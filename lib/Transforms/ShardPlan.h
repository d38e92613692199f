// The stages of `shard` that all devices have in common. They see only global shapes, so that no
// device decides otherwise than the rest.
#pragma once

#include "Ops/Elementwise.h"
#include "Runtime/Mesh.h"

#include <optional>

namespace ingot::sharding {

/// A Spread that also says where the cuts are, since a reshape moves them.
struct Holding {
  Spread::Kind kind = Spread::Kind::Whole;
  size_t axis = 0;
  /// The axis is so many equal blocks, and each is cut alike. There are several once a reshape has
  /// merged the split axis with one before it.
  int64_t blocks = 1;
  /// Position p of the mesh's axis holds from `cuts[p]` up to `cuts[p + 1]`, which is never empty.
  Shape cuts;

  static Holding terms() { return {Spread::Kind::Terms}; }
  bool isWhole() const { return kind == Spread::Kind::Whole; }
  bool isSplit() const { return kind == Spread::Kind::Split; }
  bool isTerms() const { return kind == Spread::Kind::Terms; }
  int64_t lengthAt(size_t position) const { return cuts[position + 1] - cuts[position]; }
  bool operator==(const Holding &) const = default;
};

/// One for each axis of the mesh. No two split the same axis of the tensor.
using Holdings = std::vector<Holding>;

/// Whether `holding` splits an axis that another axis of the mesh than `meshAxis` has split.
bool collides(const Holdings &holdings, size_t meshAxis, const Holding &holding);

/// Whether `value` is plainly nothing but zeros, which are their own terms.
bool isZeros(Value value);

/// How an input or an output is held. Throws if its layout does not fit.
Holdings holdingsOf(const NamedValue &port, const Mesh &mesh, const MeshLayouts &layouts);

/// How a node runs on the mesh.
struct Strategy {
  std::vector<Holdings> operands;
  Holdings result;
  /// The axes of the mesh along which the result is whole only once `combiner` has been applied.
  std::vector<size_t> combinedAlong;
  Opcode combiner = Opcode::Add;
};

/// For each node, the strategy that moves the least of what its operands' strategies give.
std::vector<Strategy> chooseStrategies(const Graph &graph, const Mesh &mesh,
                                       const MeshLayouts &layouts);

/// `strategy`, but computing only the part `wanted` where it would compute the whole, if it can.
Strategy narrowed(const Node &node, Strategy strategy, const Holdings &wanted);

struct Step {
  enum class Kind : uint8_t {
    /// Runs the node on local parts.
    Compute,
    /// Changes how its operand is held along `meshAxis`.
    Move,
    AllReduce,
  };

  Kind kind;
  /// The node whose result this is.
  const Node *node;
  /// Earlier steps.
  std::vector<size_t> operands;
  Holdings holdings;
  size_t meshAxis = 0;
  Opcode combiner = Opcode::Add;

  const Type &globalType() const { return node->result().type(); }
};

struct Plan {
  std::vector<Step> steps;
  /// The step of each output.
  std::vector<size_t> outputs;
};

Plan makePlan(const Graph &graph, const Mesh &mesh, const MeshLayouts &layouts);

/// One step, or several all-reduces that run as one.
struct Turn {
  std::vector<size_t> steps;
  /// Nothing needs its results until the rest of the work is done.
  bool isBucket = false;
};

std::vector<Turn> schedule(const Plan &plan, int64_t bucketBytes);

} // namespace ingot::sharding
