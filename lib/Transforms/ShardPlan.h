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

/// Nothing if that would leave a device nothing.
std::optional<Holding> splitByShares(const Shape &shape, size_t axis, const Mesh &mesh,
                                     size_t meshAxis);

/// Whether `value` is plainly nothing but zeros, which are their own terms.
bool isZeros(Value value);

/// How an input or an output is held. Throws if its layout does not fit.
Holdings holdingsOf(const NamedValue &port, const Mesh &mesh, const MeshLayouts &layouts);

/// What the user has laid down.
struct Layouts {
  const MeshLayouts &ports;
  /// Each of these values is a Reshape that changes nothing.
  const MeshLayouts &pins;
};

/// How a node runs on the mesh.
struct Strategy {
  std::vector<Holdings> operands;
  Holdings result;
  /// The axes of the mesh along which the result is whole only once `combiner` has been applied.
  std::vector<size_t> combinedAlong;
  Opcode combiner = Opcode::Add;
  /// The splits of the result that later outputs and pins would like.
  Holdings wish;
};

/// For each node, the strategy that moves the least of what its operands' strategies give.
std::vector<Strategy> chooseStrategies(const Graph &graph, const Mesh &mesh, Layouts layouts);

/// Puts the Fourier transforms along several axes in an order in which each split moves only once.
Function orderTransforms(Function function, const Mesh &mesh, Layouts layouts);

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

  /// For each step, the one that uses it, if nothing else does.
  std::vector<std::optional<size_t>> onlyUsers() const;
};

Plan makePlan(const Graph &graph, const Mesh &mesh, Layouts layouts);

/// A move from the split of one axis to that of another.
struct AllToAll {
  size_t joinedAxis, splitAxis;
};
std::optional<AllToAll> asAllToAll(const Plan &plan, const Step &step);

/// Steps that run chunk by chunk, so that one chunk travels while another is computed. Each is the
/// only user of the one before. The first may be an all-to-all that splits `axis`, and the last one
/// that joins it. Their chunks are then taken from, and land in, the whole.
struct Chain {
  std::vector<size_t> steps;
  /// Each device cuts its own part of it.
  size_t axis;
  int64_t chunks;
};

/// Around the all-to-alls. With `chunks` of 0, their size decides.
std::vector<Chain> findChains(const Plan &plan, int64_t chunks);

/// For each operand, the axis that corresponds to one of the result. Empty if none does.
std::vector<std::optional<size_t>> operandAxesFor(const Node &node, size_t axis);

/// One step, or several all-reduces that run as one.
struct Turn {
  std::vector<size_t> steps;
  /// Nothing needs its results until the rest of the work is done.
  bool isBucket = false;
};

std::vector<Turn> schedule(const Plan &plan, int64_t bucketBytes);

/// Appends one device's nodes. Returns its outputs.
Values writeSteps(const Plan &plan, std::span<const Turn> turns, std::span<const Chain> chains,
                  const Mesh &mesh, int64_t device, Graph &graph);

} // namespace ingot::sharding
