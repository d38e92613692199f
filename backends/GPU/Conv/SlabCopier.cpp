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

/// Lines past the end repeat the last. Their sums are never stored.
Text clamped(const Text &position, int64_t extent, int tile) {
  return extent % tile == 0 ? position : format("min(Index({}), Index({}))", position, extent - 1);
}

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
  k.line("const uint chunk = threadIdx.x % {0}, line = threadIdx.x / {0};", chunksPerSlab_);
  k.line("const uint place = {};", swizzled("line", "chunk", grid.slabBytes));
  for (int line = 0; line < grid.rows; line += linesPerPass_)
    rows_.push_back(locatePixel(format("firstRow + line + {}", line)));

  Text channel =
      k.define("Index", "channel", "firstColumn + " + channelIn("line", grid.runChannels));
  for (int line = 0; line < grid.columns; line += linesPerPass_) {
    Text output = clamped(format("{} + {}", channel, channelIn(line, grid.runChannels)),
                          problem_.outputsPerGroup, grid.columns);
    columns_.push_back(k.define("Index", "column",
                                format("((matrix * {} + group) * {} + {}) * {}", problem_.groups,
                                       problem_.outputsPerGroup, output, grid.depthBytes)));
  }
}

SlabCopier::Line SlabCopier::locatePixel(const Text &row) {
  const Window &window = problem_.window;
  Text pixel = k_.define("Index", "pixel",
                         format("matrix * {} + {}", grid_.rowsPerMatrix,
                                clamped(row, grid_.rowsPerMatrix, grid_.rows)));
  Text start = format("group * {}", problem_.inputsPerGroup * byteSize(problem_.kind));
  if (problem_.taps() == 1 && product(window.strides) == 1 && !problem_.isPadded())
    return {k_.define("Index", "start", format("{} + {} * {}", start, pixel, pitches_.back()))};

  Shape extents = problem_.output;
  extents.insert(extents.begin(), problem_.images);
  std::vector<Text> coordinates = unflatten(k_, pixel, extents);
  start += format(" + {} * {}", coordinates[0], pitches_[0] * problem_.input[0]);
  Text outside = "0";
  for (size_t axis = 0, bit = 0; axis < pitches_.size(); ++axis) {
    Text first = k_.define("Index", "first",
                           format("{} * {} - {}", coordinates[axis + 1], window.strides[axis],
                                  window.padsBefore[axis]));
    start += format(" + {} * {}", first, pitches_[axis]);
    int64_t lastFirst =
        (problem_.output[axis] - 1) * window.strides[axis] - window.padsBefore[axis];
    for (int64_t tap = 0; tap < problem_.size[axis]; ++tap, ++bit) {
      int64_t distance = tap * window.dilations[axis];
      if (distance < window.padsBefore[axis])
        outside += format(" | ({} < {} ? 1u << {} : 0)", first, -distance, bit);
      if (lastFirst + distance >= problem_.input[axis])
        outside +=
            format(" | ({} >= {} ? 1u << {} : 0)", first, problem_.input[axis] - distance, bit);
    }
  }
  return {k_.define("Index", "start", start),
          problem_.isPadded() ? k_.define("uint", "outside", outside) : ""};
}

Text SlabCopier::chunkOf(const Text &slab) const {
  return format("(({}) * {} + chunk)", slab, chunksPerSlab_);
}

Text SlabCopier::isWithinDepth(const Text &slab) const {
  int64_t covered = int64_t{grid_.slabsPerBlock} * grid_.splits * grid_.slabBytes;
  return covered == grid_.depthBytes
             ? "true"
             : format("{} < {}", chunkOf(slab), grid_.depthBytes / chunkBytes);
}

void SlabCopier::copyX(const Text &slab, const Text &stage) {
  int64_t chunksPerTap = grid_.depthBytes / problem_.taps() / chunkBytes;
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
    offset +=
        format(" + Index({}) * {}", position, problem_.window.dilations[axis] * pitches_[axis]);
    bits += format(" | 1u << ({} + {})", bit, position);
  }
  Text source = k_.define("uchar *", "source", format("{} + ({})", k_.argument(step_.x()), offset));
  Text isDeep = k_.define("bool", "isWithin", isWithinDepth(slab));
  if (problem_.isPadded())
    bits = k_.define("uint", "bits", bits);

  // Neighbouring taps read the same pixels, soon after each other if the channels are few.
  constexpr int64_t fewChunks = 8;
  const char *copy =
      problem_.taps() > 1 && chunksPerTap <= fewChunks ? "startCachedCopy" : "startCopy";
  for (int line = 0; const auto &[start, outside] : rows_) {
    Text to = format("{} + place + {}", stage, line * grid_.slabBytes);
    Text isInside = outside.empty() ? isDeep : format("{} && !({} & {})", isDeep, outside, bits);
    if (problem_.padValue == 0 || outside.empty()) {
      k_.line("{}({}, {} + {}, {});", copy, to, source, start, isInside);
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
  for (int line = grid_.rows; const Text &start : columns_) {
    k_.line("startCopy({} + place + {}, {} + {}, {});", stage, line * grid_.slabBytes, source,
            start, isWithinDepth(slab));
    line += linesPerPass_;
  }
}

} // namespace ingot::gpu
