#include "CPU/Conv/Outliers.h"

#include "CPU/Conv/DotProducts.h"
#include "CPU/Expressions.h"
#include "CPU/Transposition.h"
#include "Support/Arithmetic.h"

#include <algorithm>

namespace ingot::cpu {
namespace {

using enum ElemKind;

/// Shuffles are cheap only within this many bytes.
constexpr int laneBytes = 16;

/// The list starts with the byte offset of each panel's entries, and of their end. An entry is i32
/// fields, of which the offsets are in bytes. In columns, it has a second input, and two i16
/// weights.
enum Field : uint8_t { SumOffset, Weights, InputOffset, SecondInputOffset, FieldCount };

/// How far columns are prefetched. The list ends with as many empty entries.
constexpr int64_t entriesAhead = 2;

int64_t paddedPixelsOf(const ConvProblem &problem, const Blocks &blocks, const Tiling &tiling) {
  return roundUp(blocks.rowsPerBlock * problem.pixelsPerRow(), tiling.lanes * wordBytes);
}

int64_t columnsPerTap(const Tiling &tiling) {
  return roundUp(tiling.wordsPerGroup * wordBytes, laneBytes);
}

/// Which of a vector's bytes lands in a lane of the first of the four vectors that it widens to.
int64_t sourceByte(int lane) { return lane / 4 * laneBytes + lane % 4; }

} // namespace

bool fitsOutlierList(const ConvProblem &problem) {
  int64_t depth = problem.taps() * roundUp(problem.inputsPerGroup, laneBytes);
  Blocks blocks(problem, {.kind = U8, .channelMultiple = 4, .overreadBytes = 1}, {1, 1});
  return std::max({depth * problem.outputChannels() * FieldCount * wordBytes,
                   depth * problem.pixelsPerRow() * 2,
                   blocks.extents[0] * blocks.byteStrides[0] * product(problem.window.strides)}) <
         INT32_MAX;
}

double outlierCycles(OutlierPlan plan, const ChainLayout &layout, double outliersPerPanel) {
  const ConvProblem &problem = layout.problem;
  const Tiling &tiling = layout.tiling;
  if (plan == OutlierPlan::Singly)
    return outliersPerPanel * 1.6;
  auto pixels = static_cast<double>(std::min<int64_t>(problem.pixelsPerImage(), 128));
  double padding = (pixels + 2 * tiling.lanes) / pixels;
  double transposition = static_cast<double>(problem.taps() * columnsPerTap(tiling)) * 0.2 /
                         static_cast<double>(tiling.panels);
  return padding * (outliersPerPanel * 0.8 / tiling.lanes + 3.5 * tiling.vectors + transposition);
}

Tensor encodeOutliers(OutlierPlan plan, const ConvProblem &problem, const Blocks &blocks,
                      const Tiling &tiling, const std::vector<std::vector<Outlier>> &outliers) {
  int64_t pixels = paddedPixelsOf(problem, blocks, tiling);
  int64_t tapBytes = tiling.wordsPerGroup * wordBytes;
  Index tapOffsets;
  forEachIndex(problem.size,
               [&](const Index &tap) { tapOffsets.push_back(dot(tap, blocks.tapStrides)); });
  auto columnOf = [&](const Outlier &outlier) {
    return (outlier.input / tapBytes * columnsPerTap(tiling) + outlier.input % tapBytes) * pixels;
  };

  std::vector<int32_t> list(outliers.size() + 1);
  auto append = [&](std::array<int64_t, FieldCount> entry) {
    for (int64_t field : entry)
      list.push_back(static_cast<int32_t>(field));
  };
  for (size_t panel = 0; panel < outliers.size(); ++panel) {
    list[panel] = static_cast<int32_t>(list.size() * wordBytes);
    for (auto next = outliers[panel].begin(); next != outliers[panel].end();) {
      Outlier first = *next++;
      if (plan == OutlierPlan::Singly) {
        append({first.channel * wordBytes, first.weight,
                tapOffsets[first.input / tapBytes] + first.input % tapBytes});
        continue;
      }
      bool hasPartner = next != outliers[panel].end() && next->channel == first.channel;
      Outlier second = hasPartner ? *next++ : Outlier{first.channel, first.input, 0};
      append({first.channel * pixels * wordBytes, (first.weight & 0xffff) | second.weight << 16,
              columnOf(first), columnOf(second)});
    }
  }
  list[outliers.size()] = static_cast<int32_t>(list.size() * wordBytes);
  Tensor tensor({I32, {std::ssize(list) + entriesAhead * FieldCount}});
  std::ranges::copy(list, tensor.elements<int32_t>().begin());
  return tensor;
}

OutlierEmitter::OutlierEmitter(Emitter &k, OutlierPlan plan, const Block &block,
                               const Tiling &tiling, int64_t panelsPerTask, Pointer list)
    : k_(k), plan_(plan), block_(block), tiling_(tiling), list_(list),
      pixels_(block.rows * block.conv.problem.pixelsPerRow()),
      paddedPixels_(plan == OutlierPlan::Singly
                        ? 0
                        : paddedPixelsOf(block.conv.problem, block.conv.blocks, tiling)),
      columns_(block.conv.blocks.scratchBytes),
      byChannel_(columns_ + block.conv.problem.taps() * columnsPerTap(tiling) * paddedPixels_),
      byPixel_(byChannel_ + paddedPixels_ * tiling.rowBytes()),
      end_(byPixel_ + panelsPerTask * paddedPixels_ * tiling.rowBytes()) {
  if (plan == OutlierPlan::InColumns)
    k.unless(block.wasPrepared, [&] { transposeWindows(); });
}

Int OutlierEmitter::field(Pointer entry, int index) const {
  return k_.asInt(k_.cast(k_.load(entry + index * wordBytes, I32, 1), I64));
}

void OutlierEmitter::forEachEntry(Int panel, FunctionRef<void(Pointer)> body) const {
  Pointer bounds = list_ + panel * wordBytes;
  Int begin = field(bounds, 0);
  k_.loop(begin, field(bounds, 1), FieldCount * wordBytes,
          [&](Int offset) { body(list_ + offset); });
}

void OutlierEmitter::transposeWindows() const {
  const ConvProblem &problem = block_.conv.problem;
  int vectorBytes = k_.target().vectorBytes;
  Pointer windows = k_.stackBuffer(vectorBytes * sizeof(int64_t));
  k_.loop(0, pixels_, vectorBytes, [&](Int firstPixel) {
    k_.loop(vectorBytes, [&](Int pixel) {
      k_.store(windows + pixel * sizeof(int64_t),
               k_.asVector(block_.offsetOf(k_.min(firstPixel + pixel, pixels_ - 1))));
    });
    k_.loop(problem.taps(), [&](Int tap) {
      Pointer input = block_.input;
      for (size_t axis = 0; Int coordinate : unflatten(tap, problem.size))
        input = input + coordinate * block_.conv.blocks.tapStrides[axis++];
      k_.loop(0, columnsPerTap(tiling_), laneBytes, [&](Int channel) {
        std::vector<Vec> rows;
        for (int row = 0; row < laneBytes; ++row) {
          std::vector<Vec> parts;
          for (int64_t pixel = row; pixel < vectorBytes; pixel += laneBytes) {
            Int window = k_.asInt(k_.load(windows + pixel * sizeof(int64_t), I64, 1));
            parts.push_back(k_.load(input + channel + window, U8, laneBytes));
          }
          rows.push_back(concatenate(parts));
        }
        Pointer column = k_.scratch() + columns_ + firstPixel +
                         (tap * columnsPerTap(tiling_) + channel) * paddedPixels_;
        for (int64_t index = 0; Vec vector : transposeSquares(rows))
          k_.store(column + index++ * paddedPixels_, vector);
      });
    });
  });
}

void OutlierEmitter::addPairProducts(Pointer entry) const {
  int vectorBytes = k_.target().vectorBytes;
  Vec weights =
      k_.bitcast(k_.broadcast(k_.load(entry + Weights * wordBytes, I32, 1), tiling_.lanes), I16);
  Pointer first = k_.scratch() + columns_ + field(entry, InputOffset);
  Pointer second = k_.scratch() + columns_ + field(entry, SecondInputOffset);
  Pointer sums = k_.scratch() + byChannel_ + field(entry, SumOffset);
  Pointer later = entry + entriesAhead * FieldCount * wordBytes;
  std::array upcoming = {field(later, InputOffset), field(later, SecondInputOffset)};
  k_.loop(0, pixels_, vectorBytes, [&](Int pixel) {
    for (Int column : upcoming)
      k_.prefetch(k_.scratch() + columns_ + column + pixel);
    Vec a = k_.load(first + pixel, U8, vectorBytes);
    Vec b = k_.load(second + pixel, U8, vectorBytes);
    for (int quarter = 0; quarter < 4; ++quarter) {
      Vec bytes = interleave(a, b, laneBytes, quarter / 2);
      Vec pairs = k_.bitcast(interleave(bytes, k_.constantLike(a, 0), laneBytes, quarter % 2), I16);
      Pointer sum = sums + pixel * wordBytes + quarter * vectorBytes;
      Vec products = pairProducts(pairs, weights);
      k_.store(sum, products + k_.load(sum, I32, tiling_.lanes));
    }
  });
}

Pointer OutlierEmitter::productsOf(const PanelLoop::Panel &panel) const {
  return k_.scratch() + byPixel_ + panel.inTask * (paddedPixels_ * tiling_.rowBytes());
}

void OutlierEmitter::transposeProducts(Pointer byPixel) const {
  int lanes = tiling_.lanes;
  int vectorBytes = k_.target().vectorBytes;
  k_.loop(0, pixels_, vectorBytes, [&](Int firstPixel) {
    k_.loop(4 * tiling_.vectors, [&](Int square) {
      Int quarter = square % 4;
      Int vector = square / 4;
      Pointer source = k_.scratch() + byChannel_ + quarter * vectorBytes +
                       (vector * lanes * paddedPixels_ + firstPixel) * wordBytes;
      std::vector<Vec> channels;
      for (int channel = 0; channel < lanes; ++channel)
        channels.push_back(k_.load(source + channel * paddedPixels_ * wordBytes, I32, lanes));
      Pointer target =
          byPixel + (firstPixel + quarter * 4) * tiling_.rowBytes() + vector * vectorBytes;
      for (int lane = 0; Vec pixel : transposeSquares(channels))
        k_.store(target + sourceByte(lane++) * tiling_.rowBytes(), pixel);
    });
  });
}

void OutlierEmitter::startPanel(const PanelLoop::Panel &panel) const {
  if (plan_ != OutlierPlan::InColumns)
    return;
  k_.loop(0, byPixel_ - byChannel_, tiling_.rowBytes() * 4, [&](Int offset) {
    k_.store(k_.scratch() + byChannel_ + offset, k_.constant(I32, tiling_.width() * 4, 0));
  });
  forEachEntry(panel.index, [&](Pointer entry) { addPairProducts(entry); });
  transposeProducts(productsOf(panel));
}

void OutlierEmitter::startTile(const PanelLoop::Panel &panel, const std::vector<Int> &pixels,
                               const TileOperands &tile) const {
  Vec start = k_.load(tile.weights, I32, tiling_.width());
  for (int64_t row = 0; Int pixel : pixels) {
    Pointer products = productsOf(panel) + pixel * tiling_.rowBytes();
    k_.store(tile.sums + row++ * tile.sumsStride,
             plan_ == OutlierPlan::Singly ? start : start + k_.load(products, I32, start.lanes));
  }
  if (plan_ != OutlierPlan::Singly)
    return;
  forEachEntry(panel.index, [&](Pointer entry) {
    Vec weight = k_.load(entry + Weights * wordBytes, I32, 1);
    Int input = field(entry, InputOffset);
    Pointer sum = tile.sums + field(entry, SumOffset);
    for (Pointer row : tile.rows) {
      Vec product = k_.cast(k_.load(row + input, U8, 1), I32) * weight;
      k_.store(sum, product + k_.load(sum, I32, 1));
      sum = sum + tile.sumsStride;
    }
  });
}

} // namespace ingot::cpu
