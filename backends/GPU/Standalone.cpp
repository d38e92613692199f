// The operators that are never fused.

#include "GPU/Formula.h"
#include "GPU/Generators.h"
#include "GPU/Grids.h"
#include "GPU/Sorting.h"
#include "Ops/Lookup.h"
#include "Ops/Ordered.h"
#include "Ops/Reduce.h"
#include "Support/Arithmetic.h"

#include <algorithm>
#include <cmath>

namespace ingot::gpu {
namespace {

using enum ElemKind;

/// Rows that follow each other in `argument`, on their way to `offset` in the rows of the result.
struct Part {
  size_t argument;
  int64_t rowBytes;
  int64_t offset;
};

class StandaloneGenerator {
public:
  StandaloneGenerator(const Target &target, const Group &group, std::span<const Type> arguments,
                      std::string &possibleError)
      : target_(target), group_(group), arguments_(arguments), possibleError_(possibleError),
        node_(group.root()), kind_(node_.operands[0].kind()), result_(group.operands.size()) {}

  Candidate generate() {
    if (const auto *op = node_.as<Concat>())
      concat(resolveAxis(op->axis, node_.result().rank()));
    else if (node_.as<BitCast>())
      copyFirstOperand();
    else if (const auto *scatterOp = node_.as<Scatter>())
      scatter(scatterOp->combiner);
    else if (const auto *scanOp = node_.as<Scan>())
      scan(scanOp->combiner);
    else if (const auto *sortOp = node_.as<ArgSort>())
      sort(sortOp->descending);
    else
      gather();
    return std::move(candidate_);
  }

private:
  using Coordinates = std::vector<Text>;

  size_t operand(size_t index) const { return group_.argumentFor(node_.operands[index]); }

  void launch(const Shape &extents, FunctionRef<void(Writer &, const Coordinates &)> body) {
    Writer k(target_, arguments_);
    candidate_.launches.push_back(
        forEachPosition(k, extents, [&](const Coordinates &at) { body(k, at); }));
  }

  /// Both positions count pieces of `bytes`.
  void copyPiece(Writer &k, int64_t bytes, size_t argument, const Text &from,
                 const Text &to) const {
    Text source = k.argument(argument);
    k.line("((GLOBAL {0} *){1})[{2}] = ((GLOBAL {0} *){3})[{4}];", bitsType(bytes),
           k.argument(result_), to, source, from);
  }

  /// Each part has a range of the blocks.
  void copyParts(std::span<const Part> parts, int64_t rows) {
    int64_t rowBytes = node_.result().type().bytes() / rows;
    Writer k(target_, arguments_);
    int64_t blocks = 0;
    for (const Part &part : parts) {
      int64_t piece = widestAccess;
      for (int64_t bytes : {part.rowBytes, part.offset, rows > 1 ? rowBytes : 0})
        piece = largestPowerDividing(bytes, piece);
      Shape pieces = {rows, part.rowBytes / piece};
      Text item = k.define("Index", "item",
                           fmt::format("(BLOCK_X - {}) * {} + THREAD", blocks, mostThreads));
      k.when(fmt::format("(UnsignedIndex){} < {}", item, product(pieces)), [&] {
        Coordinates at = unflatten(k, item, pieces);
        copyPiece(
            k, piece, part.argument, item,
            fmt::format("{} * {} + {} + {}", at[0], rowBytes / piece, part.offset / piece, at[1]));
      });
      blocks += ceilDiv(product(pieces), mostThreads);
    }
    candidate_.launches.push_back(k.finish({.blocks = {blocks, 1, 1}, .threads = mostThreads}));
  }

  void copyFirstOperand() {
    copyParts(std::array{Part{operand(0), node_.result().type().bytes(), 0}}, 1);
  }

  void concat(size_t axis) {
    int64_t rows = product(std::span(node_.result().shape()).first(axis));
    std::vector<Part> parts;
    for (int64_t offset = 0; Value part : node_.operands) {
      int64_t rowBytes = part.type().bytes() / rows;
      if (rowBytes > 0 && std::ranges::count(group_.operands, part) > 0) // Else it is in place.
        parts.push_back({group_.argumentFor(part), rowBytes, offset});
      offset += rowBytes;
    }
    // OpenCL promises only 1,024 bytes of parameters.
    constexpr size_t partsPerLaunch = 32;
    for (size_t first = 0; first < parts.size(); first += partsPerLaunch)
      copyParts(std::span(parts).subspan(first, std::min(partsPerLaunch, parts.size() - first)),
                rows);
  }

  /// The index at `position`, counted from the start. It is a long, and may be out of range.
  Text loadIndex(Writer &k, const Text &position, int64_t extent) const {
    Text index = loadElement(k, operand(1), I64, position);
    return k.define("long", "index", fmt::format("{0} < 0 ? {0} + {1} : {0}", index, extent));
  }

  /// The same as an `Index`. If it is out of range, the thread raises an error and ends.
  Text loadCheckedIndex(Writer &k, const Text &position, int64_t extent) {
    possibleError_ = indexError(extent);
    Text index = loadIndex(k, position, extent);
    k.when(fmt::format("{0} < 0 || {0} >= {1}", index, extent), [&] {
      k.line("{}", k.raiseError());
      k.line("return;");
    });
    return k.define("Index", "index", index);
  }

  void gather() {
    const Shape &shape = node_.operands[0].shape();
    int64_t count = node_.operands[1].type().size();
    int64_t piece = largestPowerDividing(shape[2] * byteSize(kind_), widestAccess);
    int64_t pieces = shape[2] * byteSize(kind_) / piece;
    launch({shape[0], count, pieces}, [&](Writer &k, const Coordinates &at) {
      auto pieceOf = [&](int64_t rows, const Text &row) {
        return fmt::format("({} * {} + {}) * {} + {}", at[0], rows, row, pieces, at[2]);
      };
      copyPiece(k, piece, operand(0), pieceOf(shape[1], loadCheckedIndex(k, at[1], shape[1])),
                pieceOf(count, at[1]));
    });
  }

  /// A stable sort brings the updates of a row together. The threads of the first apply them all.
  void scatter(std::optional<Opcode> combiner) {
    copyFirstOperand();
    int64_t rows = node_.result().shape()[0];
    int64_t inner = node_.result().shape()[1];
    int64_t count = node_.operands[1].type().size();
    if (count == 0)
      return;
    IndexArray order{scratchArgument};
    Sort sort{1, count, I64, false, order, {scratchArgument, count}};
    candidate_.scratchBytes = (sort.needsSpare() ? 16 : 8) * count;
    for (Launch &merge : sort.generate(target_, arguments_, [&](Writer &k, const Text &position) {
           return loadIndex(k, position, rows);
         }))
      candidate_.launches.push_back(std::move(merge));

    launch({count, inner}, [&](Writer &k, const Coordinates &at) {
      Text row = loadCheckedIndex(k, order.load(k, at[0]), rows);
      k.when(at[0] + " > 0", [&] {
        k.line("if ({} == {}) return;", loadIndex(k, order.load(k, at[0] + " - 1"), rows), row);
      });
      Text element = fmt::format("{} * {} + {}", row, inner, at[1]);
      k.line("{} value = {};", typeOf(kind_), loadElement(k, result_, kind_, element));
      k.block(fmt::format("for (Index next = {}; next < {}; ++next)", at[0], count), [&] {
        Text number = order.load(k, "next");
        k.line("if ({} != {}) break;", loadIndex(k, number, rows), row);
        Text update =
            loadElement(k, operand(2), kind_, fmt::format("{} * {} + {}", number, inner, at[1]));
        if (combiner)
          update = convertValue(applyOpcode(*combiner, kind_, "value", update), kind_, kind_);
        k.line("value = {};", update);
      });
      storeElement(k, result_, kind_, element, "value");
    });
  }

  /// A thread scans a stretch of a line. If lines are long and few they have several stretches,
  /// whose totals are found first.
  void scan(Opcode combiner) {
    const Shape &shape = node_.result().shape();
    constexpr int64_t shortLine = 256;
    bool isCut = shape[1] > shortLine && shape[0] * shape[2] < threadsToFill(target_);
    int64_t stretch = isCut ? std::llround(std::sqrt(shape[1])) : shape[1];
    Shape stretches = {shape[0], ceilDiv(shape[1], stretch), shape[2]};
    ElemKind totalKind = arithmeticKind(kind_);

    auto elementOf = [](const Shape &array, const Coordinates &at, const Text &step) {
      return fmt::format("({} * {} + {}) * {} + {}", at[0], array[1], step, array[2], at[2]);
    };
    auto start = [&](Writer &k) {
      k.line("{} total = {};", typeOf(kind_),
             literal(kind_, identityOf(combiner, kind_).toValues()[0]));
    };
    auto add = [&](Writer &k, const Text &value) {
      k.line("total = {};", applyOpcode(combiner, kind_, "total", value));
    };
    auto walk = [&](Writer &k, const Coordinates &at, bool stores) {
      k.block(
          fmt::format("for (Index next = {0} * {1}; next < ({0} + 1) * {1} && next < {2}; ++next)",
                      at[1], stretch, shape[1]),
          [&] {
            add(k, loadElement(k, operand(0), kind_, elementOf(shape, at, "next")));
            if (stores)
              storeElement(k, result_, kind_, elementOf(shape, at, "next"), "total");
          });
    };
    if (isCut) {
      candidate_.method = "stretches";
      candidate_.scratchBytes = product(stretches) * byteSize(totalKind);
      launch(stretches, [&](Writer &k, const Coordinates &at) {
        start(k);
        walk(k, at, false);
        storeElement(k, scratchArgument, totalKind, elementOf(stretches, at, at[1]), "total");
      });
    }
    launch(stretches, [&](Writer &k, const Coordinates &at) {
      start(k);
      if (isCut)
        k.block(fmt::format("for (Index earlier = 0; earlier < {}; ++earlier)", at[1]), [&] {
          add(k, loadElement(k, scratchArgument, totalKind, elementOf(stretches, at, "earlier")));
        });
      walk(k, at, true);
    });
  }

  void sort(bool descending) {
    const Shape &shape = node_.result().shape();
    Sort sort{shape[0], shape[1], kind_, descending, {result_}, {scratchArgument}};
    candidate_.scratchBytes = sort.needsSpare() ? node_.result().type().bytes() : 0;
    candidate_.launches = sort.generate(target_, arguments_, [&](Writer &k, const Text &position) {
      return loadElement(k, operand(0), kind_, position);
    });
  }

  const Target &target_;
  const Group &group_;
  std::span<const Type> arguments_;
  std::string &possibleError_;
  const Node &node_;
  ElemKind kind_;
  size_t result_;
  Candidate candidate_;
};

} // namespace

Candidate generateStandalone(const Target &target, const Group &group,
                             std::span<const Type> arguments, std::string &possibleError) {
  return StandaloneGenerator(target, group, arguments, possibleError).generate();
}

} // namespace ingot::gpu
