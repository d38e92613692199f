#include "CPU/Conv/ChainWeights.h"

#include "CPU/Conv/ChainOrder.h"
#include "Support/ThreadPool.h"

#include <algorithm>
#include <cstring>

namespace ingot::cpu {
namespace {

/// The most that weights of one sign may add up to, if 255 times that must fit in i16; and the most
/// for both signs together, if the range may be shifted.
constexpr int16_t mostOfOneSign = 128;
constexpr int16_t mostOfBothSigns = 257;

/// One panel's weights as [words][channels][4], with its chains made safe. Each two neighbours, a
/// pair, are summed in one 16-bit lane.
class Panel {
public:
  Panel(const ChainLayout &layout, const Tensor &weights, int64_t index)
      : layout_(layout), rowBytes_(layout.tiling.rowBytes()), lanes_(rowBytes_ / 2),
        bytes_(layout.words() * rowBytes_) {
    read(weights, index);
    for (size_t pair = 0; pair < bytes_.size(); pair += 2) {
      int8_t &first = bytes_[pair];
      int8_t &second = bytes_[pair + 1];
      if (std::abs(first + second) > mostOfOneSign) // The instruction itself would saturate.
        takeOut(std::abs(first) > std::abs(second) ? first : second);
    }
    std::vector<int16_t> loads = loadsOfWords();
    order = orderWords(loads, std::ssize(loads) / layout.words(), layout.chainWords,
                       layout.isCentred ? mostOfBothSigns : mostOfOneSign);
    for (int64_t chain = 0; chain < layout.chains(); ++chain)
      makeSafe(wordsOf(chain));
    std::ranges::sort(outliers, {}, [](const Outlier &o) { return std::pair(o.channel, o.input); });
  }

  std::vector<int32_t> order;
  std::vector<Outlier> outliers;

  void write(std::byte *target) const {
    std::vector<uint32_t> starts(layout_.tiling.width());
    std::byte *row = target;
    for (int64_t chain = 0; chain < layout_.chains(); ++chain) {
      if (layout_.isCentred) {
        std::vector<int16_t> centres = sumsOf(wordsOf(chain), -1);
        for (int64_t lane = 0; lane < lanes_; ++lane) {
          centres[lane] = static_cast<int16_t>(255 * centres[lane] + INT16_MIN);
          starts[lane / 2] -= centres[lane];
        }
        std::memcpy(row += rowBytes_, centres.data(), rowBytes_);
      }
      for (int32_t word : wordsOf(chain))
        std::memcpy(row += rowBytes_, &bytes_[word * rowBytes_], rowBytes_);
    }
    std::memcpy(target, starts.data(), rowBytes_);
  }

private:
  using Words = std::span<const int32_t>;

  /// Pads each tap to whole words.
  void read(const Tensor &weights, int64_t index) {
    const Tiling &tiling = layout_.tiling;
    int64_t inputs = layout_.problem.inputsPerGroup;
    int64_t words = layout_.words();
    int64_t first = index % tiling.panelsPerSection * tiling.width();
    int64_t output = index / tiling.panelsPerSection * tiling.sectionChannels + first;
    const std::byte *source = weights.data() + output * layout_.problem.taps() * inputs;
    std::vector<std::byte> tap(tiling.wordsPerGroup * wordBytes);
    for (int64_t lane = 0; lane < tiling.width() && first + lane < tiling.sectionChannels; ++lane)
      for (int64_t word = 0; word < words; source += inputs) {
        std::memcpy(tap.data(), source, inputs);
        for (size_t byte = 0; byte < tap.size(); byte += wordBytes)
          std::memcpy(&bytes_[word++ * rowBytes_ + lane * wordBytes], &tap[byte], wordBytes);
      }
  }

  Words wordsOf(int64_t chain) const {
    Words rest = Words(order).subspan(chain * layout_.chainWords);
    return rest.first(std::min(layout_.chainWords, std::ssize(rest)));
  }

  /// Adds to each lane the magnitudes of a word's weights of one sign.
  void addMagnitudes(int64_t word, int8_t sign, int16_t *sums) const {
    const int8_t *row = &bytes_[word * rowBytes_];
    auto magnitude = [sign](int8_t weight) {
      return std::max<int16_t>(static_cast<int16_t>(sign * weight), 0);
    };
    for (int64_t lane = 0; lane < lanes_; ++lane)
      sums[lane] = static_cast<int16_t>(sums[lane] + magnitude(row[2 * lane]) +
                                        magnitude(row[2 * lane + 1]));
  }

  std::vector<int16_t> sumsOf(Words words, int8_t sign) const {
    std::vector<int16_t> sums(lanes_);
    for (int32_t word : words)
      addMagnitudes(word, sign, sums.data());
    return sums;
  }

  /// Without centres, each sign has a limit of its own.
  std::vector<int16_t> loadsOfWords() const {
    int64_t negatives = layout_.isCentred ? 0 : lanes_;
    int64_t perWord = negatives + lanes_;
    std::vector<int16_t> loads(layout_.words() * perWord);
    for (int64_t word = 0, words = layout_.words(); word < words; ++word) {
      addMagnitudes(word, 1, &loads[word * perWord]);
      addMagnitudes(word, -1, &loads[word * perWord + negatives]);
    }
    return loads;
  }

  void makeSafe(Words chain) {
    std::vector<int16_t> positives = sumsOf(chain, 1);
    std::vector<int16_t> negatives = sumsOf(chain, -1);
    for (int64_t lane = 0; lane < lanes_; ++lane) {
      int positive = positives[lane];
      int negative = negatives[lane];
      while (layout_.isCentred ? positive + negative > mostOfBothSigns
                               : std::max(positive, negative) > mostOfOneSign) {
        int8_t &largest = largestOf(chain, lane, positive > negative ? 1 : -1);
        (largest > 0 ? positive : negative) -= std::abs(largest);
        takeOut(largest);
      }
    }
  }

  int8_t &largestOf(Words chain, int64_t lane, int sign) {
    int8_t *largest = &bytes_[chain[0] * rowBytes_ + 2 * lane];
    for (int32_t word : chain)
      for (int8_t &weight : std::span(&bytes_[word * rowBytes_ + 2 * lane], 2))
        if (sign * weight > sign * *largest)
          largest = &weight;
    return *largest;
  }

  void takeOut(int8_t &weight) {
    int64_t position = &weight - bytes_.data();
    outliers.push_back(
        {.channel = static_cast<int32_t>(position % rowBytes_ / wordBytes),
         .input = static_cast<int32_t>(position / rowBytes_ * wordBytes + position % wordBytes),
         .weight = weight});
    weight = 0;
  }

  const ChainLayout &layout_;
  int64_t rowBytes_, lanes_;
  std::vector<int8_t> bytes_;
};

} // namespace

ChainWeights packChains(const ChainLayout &layout, const Tensor &weights) {
  int64_t panels = layout.tiling.panels;
  ChainWeights packed{.panels = Tensor({ElemKind::I8, {panels, layout.panelBytes()}}),
                      .order = Tensor({ElemKind::I32, {panels, layout.words()}}),
                      .outliers = std::vector<std::vector<Outlier>>(panels)};
  parallelFor(panels, [&](int64_t index) {
    Panel panel(layout, weights, index);
    panel.write(packed.panels.data() + index * layout.panelBytes());
    std::ranges::copy(panel.order, &packed.order.elements<int32_t>()[index * layout.words()]);
    packed.outliers[index] = std::move(panel.outliers);
  });
  return packed;
}

double outliersPerPanel(const ChainLayout &layout, const Tensor &weights) {
  constexpr int64_t wordsSampled = 256;
  int64_t panels = layout.tiling.panels;
  int64_t samples = std::min(panels, ceilDiv(wordsSampled, layout.words()));
  int64_t outliers = 0;
  for (int64_t sample = 0; sample < samples; ++sample)
    outliers += std::ssize(Panel(layout, weights, sample * panels / samples).outliers);
  return static_cast<double>(outliers) / static_cast<double>(samples);
}

} // namespace ingot::cpu
