#include "CPU/RowGenerator.h"

#include "CPU/Conv/Tile.h"
#include "CPU/Reductions.h"
#include "CPU/Transposition.h"
#include "Lowering/MemoryPlanner.h"
#include "Support/Arithmetic.h"
#include "Support/Memory.h"

#include <algorithm>
#include <numeric>

namespace ingot::cpu {
namespace {

using Role = RowStages::Buffer::Role;
using Stage = RowStages::Stage;

/// A block's rows of one value, which leaves room in the level-1 cache for another.
constexpr int64_t blockBytes = 12 << 10;
/// The register tiles that use a panel while it is in the level-1 cache.
constexpr int64_t tilesPerBlock = 4;

/// A task takes one block of rows through all stages, with the locals in the thread's scratch
/// memory. The matrices of products are packed there too, and stay for the tasks that follow.
class RowGenerator {
public:
  RowGenerator(Emitter &k, const Group &group)
      : k_(k), group_(group), op_(*group.root().as<RowStages>()),
        lanes_(k.target().vectorBytes / 4), offsets_(op_.buffers.size()) {}

  Launch generate() {
    chooseBlocks();
    firstRow_ = firstRowOf(k_.task());
    rows_ = k_.min(blockRows_, runRows_ - firstRow_ % runRows_);
    // Before any local, whose memory is used again.
    std::vector<int64_t> matrices;
    matrices.reserve(op_.stages.size());
    for (const Stage &stage : op_.stages)
      matrices.push_back(stage.product ? scratch_.allocate(packedBytes(*stage.product)) : 0);

    for (size_t index = 0; index < op_.stages.size(); ++index) {
      const Stage &stage = op_.stages[index];
      placeResult(index);
      LoopNest nest = stage.nest;
      nest.coalesce(0, nest.parallelRank - 1);
      if (stage.product)
        emitProduct(nest, *stage.product, k_.scratch() + matrices[index]);
      else
        k_.loop(rows_, [&](Int row) { emitRow(nest, row); });
    }
    return {.tasks = op_.rows / runRows_ * blocksPerRun(),
            .scratchBytes = scratch_.areaBytes(),
            .method = "row stages"};
  }

private:
  void chooseBlocks() {
    runRows_ = op_.rows;
    int64_t widest = 1;
    int64_t tileRows = 0;
    for (const Stage &stage : op_.stages) {
      widest = std::max(widest, stage.nest.extents.back());
      if (stage.product) {
        runRows_ = std::gcd(runRows_, stage.product->rowsPerMatrix);
        int64_t most = tilingFor(*stage.product, stage.nest.extents.back()).mostRows;
        tileRows = tileRows == 0 ? most : std::min(tileRows, most);
      }
    }
    if (tileRows > 0)
      tileRows_ = ceilDiv(runRows_, ceilDiv(runRows_, tileRows));
    int64_t fitting = ceilDiv(blockBytes, roundUp(4 * widest, cacheLineBytes));
    blockRows_ = k_.target().isMicrocontroller
                     ? tileRows_
                     : std::min(runRows_, tileRows > 0 ? tilesPerBlock * tileRows_ : fitting);
  }

  int64_t blocksPerRun() const { return ceilDiv(runRows_, blockRows_); }
  Int firstRowOf(Int task) const {
    return task / blocksPerRun() * runRows_ + task % blocksPerRun() * blockRows_;
  }

  int64_t pitchOf(size_t local) const {
    const RowStages::Buffer &buffer = op_.buffers[local];
    int64_t bytes = buffer.width * byteSize(buffer.kind);
    return buffer.width == 1 ? bytes : roundUp(bytes, cacheLineBytes);
  }

  /// Finds memory for the stage's result, in place of a local that dies there if it can.
  void placeResult(size_t index) {
    const Stage &stage = op_.stages[index];
    auto isReadFrom = [&](size_t first, size_t local) {
      return std::ranges::any_of(std::span(op_.stages).subspan(first),
                                 [&](const Stage &later) { return later.reads(local); });
    };
    std::erase_if(live_, [&](size_t local) {
      if (isReadFrom(index, local))
        return false;
      scratch_.release(offsets_[local], blockRows_ * pitchOf(local));
      return true;
    });
    size_t result = stage.nest.resultArgument;
    if (op_.buffers[result].role != Role::Local)
      return;
    auto replaced = std::ranges::find_if(live_, [&](size_t local) {
      return !stage.product && op_.buffers[local] == op_.buffers[result] &&
             !isReadFrom(index + 1, local);
    });
    if (replaced != live_.end()) {
      offsets_[result] = offsets_[std::exchange(*replaced, result)];
    } else {
      offsets_[result] = scratch_.allocate(blockRows_ * pitchOf(result));
      live_.push_back(result);
    }
  }

  /// `row` counts within the block.
  Pointer localRow(size_t local, Int row) const {
    return k_.scratch() + offsets_[local] + row * pitchOf(local);
  }

  std::vector<Pointer> buffersFor(Int row) const {
    std::vector<Pointer> pointers;
    auto operand = group_.root().operands.begin();
    for (const RowStages::Buffer &buffer : op_.buffers) {
      if (buffer.role == Role::Local)
        pointers.push_back(localRow(pointers.size(), row));
      else
        pointers.push_back(k_.argument(buffer.role == Role::Operand ? group_.argumentFor(*operand++)
                                                                    : group_.operands.size()));
    }
    return pointers;
  }

  Positions positionsAt(const LoopNest &nest, Int row, Int column, int lanes) const {
    size_t axis = nest.parallelRank - 1;
    Positions positions{unflatten(firstRow_ + row, std::span(nest.extents).first(axis)), axis,
                        lanes, buffersFor(row)};
    positions.coordinates.push_back(column);
    return positions;
  }

  void emitRow(const LoopNest &nest, Int row) {
    Positions positions = positionsAt(nest, row, 0, 1);
    // Several registers at once hide the latency of a chain.
    int width = k_.target().interleaved(4) * lanes_;
    if (nest.reduction)
      return storeResult(k_, nest, positions, 0, reduceWithinVectors(k_, nest, positions, width));
    forEachVector(k_, nest.extents.back(), width, [&](Int column, int lanes) {
      positions.coordinates.back() = column;
      positions.lanes = lanes;
      storeResult(k_, nest, positions, 0, std::nullopt);
    });
  }

  Tiling tilingFor(const RowStages::Product &product, int64_t columns) const {
    ConvProblem problem{.kind = op_.buffers[product.row].kind};
    problem.inputsPerGroup = op_.buffers[product.row].width;
    problem.outputsPerGroup = columns;
    return {problem, k_.target(), problem.kind};
  }

  int64_t packedBytes(const RowStages::Product &product) const {
    Tiling tiling = tilingFor(product, product.matrix.extents.back());
    return tiling.panels * tiling.bytesPerTap();
  }

  /// `body` gets each panel's first column, their number, its tiling and its address.
  void forEachPanel(const RowStages::Product &product, Pointer packed,
                    FunctionRef<void(Int, int, const Tiling &, Pointer)> body) {
    int64_t columns = product.matrix.extents.back();
    Tiling whole = tilingFor(product, columns);
    forEachVector(k_, columns, whole.width(), [&](Int column, int count) {
      body(column, count, tilingFor(product, count),
           packed + column * (whole.bytesPerTap() / whole.width()));
    });
  }

  /// The lanes beyond the last column keep what they held. Their sums are never read.
  void pack(const RowStages::Product &product, Int matrix, Pointer packed) {
    const LoopNest &nest = product.matrix;
    size_t depthAxis = nest.extents.size() - 2;
    int64_t depth = nest.extents[depthAxis];
    std::vector<Int> outer = unflatten(matrix, std::span(nest.extents).first(depthAxis));
    auto at = [&](Int step, Int column, size_t axis, int lanes) {
      Positions positions{outer, axis, lanes, buffersFor(0)};
      positions.coordinates.insert(positions.coordinates.end(), {step, column});
      return positions;
    };
    forEachPanel(product, packed, [&](Int column, int count, const Tiling &tiling, Pointer panel) {
      if (!gathersAlong(nest.result, depthAxis + 1))
        return k_.loop(depth, [&](Int step) {
          Vec values = evaluate(k_, nest.result, at(step, column, depthAxis + 1, count));
          k_.store(panel + step * tiling.bytesPerStep(), values);
        });
      forEachVector(k_, count, tiling.lanes, [&](Int first, int columns) {
        forEachVector(k_, depth, tiling.lanes, [&](Int step, int steps) {
          std::vector<Vec> alongDepth;
          alongDepth.reserve(columns);
          for (int index = 0; index < columns; ++index)
            alongDepth.push_back(
                evaluate(k_, nest.result, at(step, column + first + index, depthAxis, steps)));
          Pointer corner = panel + step * tiling.bytesPerStep() + first * byteSize(tiling.sumKind);
          for (int64_t index = 0; Vec values : transpose(alongDepth))
            k_.store(corner + index++ * tiling.bytesPerStep(), values);
        });
      });
    });
  }

  void emitProduct(const LoopNest &nest, const RowStages::Product &product, Pointer packed) {
    Int matrix = firstRow_ / product.rowsPerMatrix;
    Condition followsTask = k_.less(-1, k_.previousTask());
    Int previousMatrix = firstRowOf(k_.previousTask()) / product.rowsPerMatrix;
    k_.unless(k_.both(followsTask, k_.equal(matrix, previousMatrix)),
              [&] { pack(product, matrix, packed); });

    forEachPanel(product, packed, [&](Int column, int count, const Tiling &tiling, Pointer panel) {
      Pointer sums = k_.stackBuffer(tileRows_ * tiling.rowBytes());
      k_.loop(0, rows_, tileRows_, [&](Int first) {
        TileOperands operands{
            .weights = panel, .sums = sums, .upcoming = panel, .prefetchBytes = 0};
        for (int64_t row = 0; row < tileRows_; ++row)
          operands.rows.push_back(localRow(product.row, k_.min(first + row, rows_ - 1)));
        emitTile(k_, tiling, operands);
        k_.loop(k_.min(tileRows_, rows_ - first), [&](Int row) {
          Vec sum = k_.load(sums + row * tiling.rowBytes(), tiling.sumKind, count);
          storeResult(k_, nest, positionsAt(nest, first + row, column, count), 0, sum);
        });
      });
    });
  }

  Emitter &k_;
  const Group &group_;
  const RowStages &op_;
  int lanes_;

  /// The rows are cut into runs that share their matrices, runs into blocks, and those into tiles.
  int64_t runRows_ = 1;
  int64_t blockRows_ = 1;
  int64_t tileRows_ = 1;
  /// The block of this task.
  Int firstRow_ = 0;
  Int rows_ = 0;

  MemoryPlanner scratch_;
  std::vector<int64_t> offsets_;
  std::vector<size_t> live_;
};

} // namespace

Launch generateRows(Emitter &k, const Group &group) { return RowGenerator(k, group).generate(); }

} // namespace ingot::cpu
