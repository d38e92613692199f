#include "CPU/Conv/Epilogue.h"
#include "CPU/Conv/Methods.h"
#include "CPU/Conv/Staging.h"
#include "CPU/Conversions.h"
#include "CPU/Expressions.h"
#include "CPU/Functions.h"
#include "Support/Arithmetic.h"
#include "Support/Memory.h"

#include <map>

namespace ingot::cpu {
namespace {

using enum ElemKind;

/// A row of the window is unrolled, and its weights stay in registers.
constexpr int64_t widestWindow = 7;
/// Integers are summed in f32, which is exact below 2^24.
constexpr int64_t mostTaps = (1 << 24) / (255 * 128);

constexpr int64_t mostChannelsAtOnce = 256;
/// So few that threads divide the rows where they did in the layer before.
constexpr int64_t outputsPerTask = 4096;

/// Vectors follow the channels. A tile is a few neighbours in a row of the result, which share the
/// loads of their inputs. It reads x where it lies: tiles at the sides are compiled for their
/// padding, and a row above or below is one of constants.
class DepthwiseGenerator {
public:
  DepthwiseGenerator(Emitter &k, const Group &group)
      : k_(k), block_(k, group, 1), problem_(block_.conv.problem), window_(problem_.window),
        epilogue_(k, group), x_(anchorOperand(k, group, 0)), padding_(anchorOperand(k, group, 2)),
        channels_(problem_.groups), lanes_(k.target().vectorBytes / 4),
        chunk_(roundUp(ceilDiv(channels_, ceilDiv(channels_, mostChannelsAtOnce)), 2 * lanes_)),
        tileWidth_(chooseTileWidth()), sums_(k.stackBuffer(tileWidth_ * chunk_ * sumBytes)) {}

  Launch generate() {
    int64_t width = problem_.output[1];
    k_.loop(block_.rows, [&](Int row) {
      for (int64_t first = 0; first < width;) {
        int64_t end = first + tileWidth_;
        while (isInterior(first) && isInterior(end))
          end += tileWidth_;
        k_.loop(first, std::min(end, width), tileWidth_, [&](Int left) {
          emitTile({block_.firstRow + row, left, first, std::min(tileWidth_, width - first)});
        });
        first = end;
      }
    });
    return {.tasks = block_.tasks};
  }

private:
  static constexpr int64_t sumBytes = 4;

  struct Tile {
    Int row, left;
    /// The left of a tile that meets the same padding.
    int64_t likeLeft;
    int64_t width;
  };

  int64_t chooseTileWidth() const {
    int64_t most = std::min<int64_t>(14, k_.target().vectorRegisters - problem_.size[1] - 2);
    return ceilDiv(problem_.output[1], ceilDiv(problem_.output[1], most));
  }

  int64_t columnOf(int64_t output, int64_t tap) const {
    return output * window_.strides[1] + tap * window_.dilations[1];
  }

  bool isInside(int64_t column) const {
    return window_.padsBefore[1] <= column && column < window_.padsBefore[1] + problem_.input[1];
  }

  bool isInterior(int64_t left) const {
    return left + tileWidth_ <= problem_.output[1] && isInside(columnOf(left, 0)) &&
           isInside(columnOf(left + tileWidth_ - 1, problem_.size[1] - 1));
  }

  void emitTile(const Tile &tile) const {
    Int first = (block_.image * problem_.output[0] + tile.row) * problem_.output[1] + tile.left;
    forEachVector(k_, channels_, static_cast<int>(chunk_), [&](Int firstChannel, int channels) {
      forEachVector(k_, channels, lanes_, [&](Int inChunk, int lanes) {
        prefetchNextTile(tile, first, firstChannel + inChunk);
        for (int64_t output = 0; Vec sum : sumWindows(tile, firstChannel + inChunk, lanes))
          k_.store(sums_ + inChunk * sumBytes + output++ * chunk_ * sumBytes,
                   k_.cast(sum, problem_.sumKind()));
      });
      k_.loop(tile.width, [&](Int output) {
        epilogue_.emit(sums_ + output * (chunk_ * sumBytes), first + output, firstChannel,
                       channels);
      });
    });
  }

  /// Of x, for one line of the window.
  Int inputRowOf(const Tile &tile, Int line) const {
    return tile.row * window_.strides[0] + line * window_.dilations[0] - window_.padsBefore[0];
  }

  /// The processor does not foresee loads that are a pixel apart. So each vector of channels
  /// fetches its share of the next tile's results, and of the lines that the row above has not
  /// read.
  void prefetchNextTile(const Tile &tile, Int firstPixel, Int channel) const {
    int64_t elementBytes = byteSize(problem_.kind);
    int64_t pixelBytes = channels_ * elementBytes;
    epilogue_.prefetch(firstPixel + tile.width, tile.width, channel, lanes_);
    if (window_.strides[1] > problem_.size[1]) // It skips pixels, and there may be any number.
      return;
    int64_t columns = tile.width * window_.strides[1];
    int64_t lines = problem_.size[0];
    for (int64_t line = std::max<int64_t>(0, lines - window_.strides[0]); line < lines; ++line) {
      Int row = block_.image * problem_.input[0] + inputRowOf(tile, line);
      Int pixel = row * problem_.input[1] + tile.left * window_.strides[1] + columns;
      Pointer share = x_ + pixel * pixelBytes + channel * (columns * elementBytes);
      for (int64_t offset = 0; offset < columns * lanes_ * elementBytes; offset += cacheLineBytes)
        k_.prefetch(share + offset);
    }
  }

  std::vector<Vec> sumWindows(const Tile &tile, Int channel, int lanes) const {
    std::vector<Variable> sums;
    for (int64_t output = 0; output < tile.width; ++output)
      sums.emplace_back(k_.constant(F32, lanes, 0));
    k_.loop(problem_.size[0], [&](Int line) { addLine(tile, line, channel, lanes, sums); });
    std::vector<Vec> totals;
    for (const Variable &sum : sums)
      totals.push_back(sum.get());
    return totals;
  }

  void addLine(const Tile &tile, Int line, Int channel, int lanes,
               const std::vector<Variable> &sums) const {
    int64_t taps = problem_.size[1];
    Pointer weights = block_.weights + (line * (taps * channels_) + channel) * sumBytes;
    std::vector<Vec> w;
    for (int64_t tap = 0; tap < taps; ++tap)
      w.push_back(k_.loadInOrder(weights + tap * channels_ * sumBytes, F32, lanes));

    int64_t pixelBytes = channels_ * byteSize(problem_.kind);
    Int y = inputRowOf(tile, line);
    Pointer row = x_ + (block_.image * problem_.input[0] + y) * (problem_.input[1] * pixelBytes);
    Pointer start = k_.select(k_.within(y, problem_.input[0]), row, padding_) +
                    (tile.left * window_.strides[1] - window_.padsBefore[1]) * pixelBytes +
                    channel * byteSize(problem_.kind);

    std::map<int64_t, std::vector<std::pair<int64_t, int64_t>>> usersOfColumn;
    for (int64_t output = 0; output < tile.width; ++output)
      for (int64_t tap = 0; tap < taps; ++tap)
        usersOfColumn[columnOf(output, tap)].emplace_back(output, tap);
    for (const auto &[column, users] : usersOfColumn) {
      Vec x = isInside(columnOf(tile.likeLeft, 0) + column)
                  ? load(start + column * pixelBytes, lanes)
                  : k_.constant(F32, lanes, static_cast<double>(problem_.padValue));
      for (const auto &[output, tap] : users)
        sums[output].set(multiplyAdd(x, w[tap], sums[output].get()));
    }
  }

  Vec load(Pointer address, int lanes) const {
    Vec x = fromMemory(k_.loadInOrder(address, memoryKind(problem_.kind), lanes), problem_.kind);
    return k_.cast(x, F32);
  }

  Emitter &k_;
  Block block_;
  const ConvProblem &problem_;
  const Window &window_;
  Epilogue epilogue_;
  /// `padding_` is one row of it.
  Pointer x_, padding_;
  int64_t channels_;
  int lanes_;
  /// The sums of a tile wait for the epilogue, for this many channels.
  int64_t chunk_;
  int64_t tileWidth_;
  Pointer sums_;
};

Value lowerDepthwise(const Layer &layer) {
  const ConvProblem &problem = layer.problem;
  Builder &b = layer.b;
  int64_t pixels = ceilDiv(outputsPerTask, problem.groups);
  Value byTap = b.transpose(b.reshape(layer.weights, {problem.groups, problem.taps()}), {1, 0});
  return layer.run(
      Blocks(problem, {.kind = problem.kind, .isInPlace = true}, {pixels, pixels}),
      [](Emitter &k, const Group &group) { return DepthwiseGenerator(k, group).generate(); },
      {b.cast(byTap, F32), layer.padding(problem.input[1])});
}

} // namespace

void proposeDepthwise(const Layer &layer, Candidates &candidates) {
  const ConvProblem &problem = layer.problem;
  // Each tile that meets padding is compiled by itself.
  constexpr int64_t mostPadding = 40;
  if (problem.groups == 1 || problem.inputsPerGroup != 1 || problem.outputsPerGroup != 1 ||
      problem.kind == F64 || problem.size.size() != 2 || problem.size[1] > widestWindow ||
      problem.taps() > mostTaps ||
      problem.window.padsBefore[1] + problem.window.padsAfter[1] > mostPadding)
    return;
  int64_t vectors = ceilDiv(problem.groups, layer.target.vectorBytes / 4);
  int64_t products = problem.images * problem.pixelsPerImage() * problem.taps() * vectors;
  candidates.push_back({"depthwise", 0.55 * static_cast<double>(products), lowerDepthwise});
}

} // namespace ingot::cpu
