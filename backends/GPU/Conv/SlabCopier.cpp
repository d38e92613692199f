#include "GPU/Conv/SlabCopier.h"

#include "GPU/Conv/Layout.h"
#include "GPU/Formula.h"
#include "Support/Arithmetic.h"

namespace ingot::gpu {
namespace {

using fmt::format;

/// The instructions give a thread two neighbouring columns of every eight. Channels are dealt out
/// so that these add up to a run of neighbours, which the thread can store at once. Only the bits
/// of `column` change places.
int channelIn(int column, int run) {
  int within = column % (4 * run);
  return column - within + within % 8 / 2 * run + within / 8 * 2 + within % 2;
}

Text channelIn(const Text &column, int run) {
  return format("({0} / {1} * {1} + {0} % 8 / 2 * {2} + {0} % {1} / 8 * 2 + {0} % 2)", column,
                4 * run, run);
}

/// Whether `first + offset` lies before `extent`. Empty if all of a tile does.
Text exists(const Text &first, int offset, int64_t extent, int tile) {
  return extent % tile == 0 ? "" : format("{} < {}", first, extent - offset);
}

Text orTrue(const Text &condition) { return condition.empty() ? "true" : condition; }

} // namespace

Text swizzled(const Text &line, const Text &chunk, int slabBytes) {
  return format("({0} * {1} + (({2}) ^ ({0} / {3} % {4})) * {5})", line, slabBytes, chunk,
                128 / slabBytes, slabBytes / chunkBytes, chunkBytes);
}

// Tiles that run together read the same pixels, which thus come from memory only once.
void locateTile(Writer &k, const ConvStep &step, const TileGrid &grid, const Text &tile) {
  std::vector<Text> at = unflatten(
      k, tile, std::array{grid.matrices, grid.rowTiles, step.problem().groups, grid.columnTiles});
  k.line("const Index matrix = {}, group = {};", at[0], at[2]);
  k.line("const Index firstRow = {} * {}, firstColumn = {} * {};", at[1], grid.rows, at[3],
         grid.columns);
}

SlabCopier::SlabCopier(Writer &k, const ConvStep &step, const TileGrid &grid)
    : k_(k), step_(step), problem_(step.problem()), grid_(grid),
      chunksPerSlab_(grid.slabBytes / static_cast<int>(chunkBytes)),
      linesPerPass_(grid.copyingThreads() / chunksPerSlab_), pitches_(stridesOf(problem_.input)) {
  for (int64_t &pitch : pitches_)
    pitch *= problem_.inputChannels() * byteSize(problem_.kind);
  chunk_ = k.define("uint", "chunk", format("threadIdx.x % {}", chunksPerSlab_));
  Text line = k.define("uint", "line", format("threadIdx.x / {}", chunksPerSlab_));
  place_ = k.define("uint", "place", swizzled(line, chunk_, grid.slabBytes));
  locateRows(line);
  locateColumns(line);
}

// Lines at fixed distances from the first take no registers.
void SlabCopier::locateRows(const Text &line) {
  Text row = k_.define("Index", "row", "firstRow + " + line);
  if (!problem_.isPointwise()) {
    for (int offset = 0; offset < grid_.rows; offset += linesPerPass_)
      rows_.push_back(locateWindow(format("{} + {}", row, offset)));
    return;
  }
  Text start = k_.define("UnsignedIndex", "start",
                         format("(matrix * {} + {}) * {} + group * {}", grid_.rowsPerMatrix, row,
                                pitches_.back(), depthBytes(problem_)));
  for (int offset = 0; offset < grid_.rows; offset += linesPerPass_)
    rows_.push_back({format("{} + {}", start, offset * pitches_.back()),
                     exists(row, offset, grid_.rowsPerMatrix, grid_.rows)});
}

// Its start counts from the corner of the padding. A row past the end repeats the last.
SlabCopier::Line SlabCopier::locateWindow(const Text &row) {
  const Window &window = problem_.window;
  Shape extents = problem_.output;
  extents.insert(extents.begin(), problem_.images);
  std::vector<Text> coordinates =
      unflatten(k_,
                grid_.rowsPerMatrix % grid_.rows == 0
                    ? row
                    : format("min({}, Index({}))", row, grid_.rowsPerMatrix - 1),
                extents);
  Text start = format("group * {} + {} * {}", problem_.inputsPerGroup * byteSize(problem_.kind),
                      coordinates[0], pitches_[0] * problem_.input[0]);
  Text outside = "0";
  for (size_t axis = 0, bit = 0; axis < pitches_.size(); ++axis) {
    Text first =
        k_.define("Index", "first", format("{} * {}", coordinates[axis + 1], window.strides[axis]));
    start += format(" + {} * {}", first, pitches_[axis]);
    for (int64_t tap = 0; tap < problem_.size[axis]; ++tap, ++bit) {
      int64_t lowest = window.padsBefore[axis] - tap * window.dilations[axis];
      int64_t end = lowest + problem_.input[axis];
      if (lowest > 0)
        outside += format(" | ({} < {} ? 1u << {} : 0)", first, lowest, bit);
      if (end <= (problem_.output[axis] - 1) * window.strides[axis])
        outside += format(" | ({} >= {} ? 1u << {} : 0)", first, end, bit);
    }
  }
  return {.start = k_.define("UnsignedIndex", "start", start),
          .outside = problem_.isPadded() ? k_.define("uint", "outside", outside) : ""};
}

void SlabCopier::locateColumns(const Text &line) {
  int64_t outputs = problem_.outputsPerGroup;
  Text channel =
      k_.define("Index", "channel", "firstColumn + " + channelIn(line, grid_.runChannels));
  Text start = k_.define("UnsignedIndex", "start",
                         format("((matrix * {} + group) * {} + {}) * {}", problem_.groups, outputs,
                                channel, depthBytes(problem_)));
  for (int column = 0; column < grid_.columns; column += linesPerPass_) {
    int offset = channelIn(column, grid_.runChannels);
    columns_.push_back({format("{} + {}", start, offset * depthBytes(problem_)),
                        exists(channel, offset, outputs, grid_.columns)});
  }
}

Text SlabCopier::chunkOf(const Text &slab) const {
  return format("(({}) * {} + {})", slab, chunksPerSlab_, chunk_);
}

Text SlabCopier::isWithinDepth(const Text &slab) const {
  return depthBytes(problem_) % (int64_t{grid_.splits} * grid_.slabBytes) == 0
             ? ""
             : format("{} < {}", chunkOf(slab), depthBytes(problem_) / chunkBytes);
}

void SlabCopier::copyX(const Text &slab, const Text &stage) {
  const Window &window = problem_.window;
  int64_t chunksPerTap = depthBytes(problem_) / problem_.taps() / chunkBytes;
  // Where a slab lies within one tap, this is the same for all threads, which makes it cheaper.
  Text tap = k_.define("uint", "tap",
                       problem_.taps() == 1 ? "0"
                       : chunksPerTap % chunksPerSlab_ == 0
                           ? format("uint({}) / {}", slab, chunksPerTap / chunksPerSlab_)
                           : format("{} / {}", chunkOf(slab), chunksPerTap));
  Text offset = format("Index({} - {} * {}) * {}", chunkOf(slab), tap, chunksPerTap, chunkBytes);
  Text bits = "0";
  Index tapStrides = stridesOf(problem_.size);
  for (int64_t axis = 0, bit = 0; axis < std::ssize(pitches_); bit += problem_.size[axis++]) {
    Text position = format("{} / {} % {}", tap, tapStrides[axis], problem_.size[axis]);
    offset += format(" + (Index({}) * {} - {}) * {}", position, window.dilations[axis],
                     window.padsBefore[axis], pitches_[axis]);
    bits += format(" | 1u << ({} + {})", bit, position);
  }
  Text source = k_.define("uchar *", "source", format("{} + ({})", k_.argument(step_.x()), offset));
  if (problem_.isPadded())
    bits = k_.define("uint", "bits", bits);

  // Neighbouring taps read the same pixels, soon after each other if the channels are few.
  constexpr int64_t fewChunks = 8;
  const char *copy =
      problem_.taps() > 1 && chunksPerTap <= fewChunks ? "startCachedCopy" : "startCopy";
  for (int line = 0; const auto &[start, exists, outside] : rows_) {
    Text to = format("{} + {} + {}", stage, place_, line * grid_.slabBytes);
    Text isInside = both(both(isWithinDepth(slab), exists),
                         outside.empty() ? "" : format("!({} & {})", outside, bits));
    if (problem_.padValue == 0 || outside.empty()) {
      k_.line("{}({}, {} + {}, {});", copy, to, source, start, orTrue(isInside));
    } else {
      k_.line("if ({}) {}({}, {} + {}, true);", isInside, copy, to, source, start);
      k_.line("else storeShared({0}, {1}u, {1}u, {1}u, {1}u);", to, problem_.padValue * 0x01010101);
    }
    line += linesPerPass_;
  }
}

void SlabCopier::copyWeights(const Text &slab, const Text &stage) {
  Text source =
      k_.define("uchar *", "source",
                format("{} + {} * {}", k_.argument(step_.weights()), chunkOf(slab), chunkBytes));
  for (int line = grid_.rows; const Line &column : columns_) {
    k_.line("startCopy({} + {} + {}, {} + {}, {});", stage, place_, line * grid_.slabBytes, source,
            column.start, orTrue(both(isWithinDepth(slab), column.exists)));
    line += linesPerPass_;
  }
}

} // namespace ingot::gpu
