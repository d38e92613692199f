#include "CPU/Conv/Tile.h"

#include "CPU/Conv/DotProducts.h"
#include "CPU/Conversions.h"
#include "CPU/Functions.h"
#include "Support/Arithmetic.h"
#include "Support/Memory.h"

#include <algorithm>
#include <utility>

namespace ingot::cpu {
namespace {

using enum ElemKind;

class Tile {
public:
  Tile(Emitter &k, const Tiling &tiling, const TileOperands &operands)
      : k_(k), tiling_(tiling), operands_(operands), wordBytes_(byteSize(tiling.wordKind())),
        counts_(operands.taps), words_(tiling.wordsPerGroup) {
    // Where one tap's channels run on into the next tap's, they are one loop.
    if (tiling.groupsPerPanel == 1 && !counts_.empty() &&
        operands.tapStrides.back() == words_ * wordBytes_) {
      words_ *= counts_.back();
      counts_.pop_back();
    }
    unroll_ = chooseUnroll();
  }

  void emit() {
    for (int64_t index = 0; index < std::ssize(operands_.rows) * tiling_.vectors; ++index)
      sums_.emplace_back(
          operands_.initialSums
              ? k_.load(*operands_.initialSums + offsetInRow(index), tiling_.sumKind, tiling_.lanes)
              : k_.constant(tiling_.sumKind, tiling_.lanes, 0));
    forEachTap(k_, counts_, operands_.tapStrides,
               [&](Int tap, Int offset) { loopOverWords(tap, offset); });
    int64_t stride = std::max(operands_.sumsStride, tiling_.rowBytes());
    for (int64_t index = 0; const Variable &sum : sums_) {
      int64_t row = index / tiling_.vectors;
      if (operands_.finish)
        operands_.finish(row, index % tiling_.vectors * tiling_.lanes, sum.get());
      else
        k_.store(operands_.sums + (row * stride + offsetInRow(index)), sum.get());
      ++index;
    }
  }

private:
  int64_t chooseUnroll() const {
    if (k_.target().isMicrocontroller)
      return words_ <= 3 ? words_ : 2;
    if (tiling_.isByLane)
      return k_.target().lanesOf(wordBytes_);
    // Without a fused instruction, integers leave fewer issue slots for the loop's own work.
    int64_t usual = tiling_.format.kind == I16 ? 8 : 4;
    return tiling_.groupsPerPanel > 1 || words_ <= 8 ? words_
           : words_ % usual != 0 && words_ % 3 == 0  ? 3
                                                     : usual;
  }

  int64_t offsetInRow(int64_t sum) const {
    return sum % tiling_.vectors * tiling_.lanes * byteSize(tiling_.sumKind);
  }

  void loopOverWords(Int tap, Int offset) {
    auto emitSteps = [&](Int word, int64_t count) {
      Pointer weights = operands_.weights + (tap * words_ + word) * tiling_.bytesPerStep();
      if (tiling_.groupsPerPanel > 1)
        return stepsAcrossGroups(weights, offset);
      Int start = offset + word * wordBytes_;
      if (tiling_.isByLane)
        return stepsByLane(weights, start, static_cast<int>(count));
      for (int64_t index = 0; index < count; ++index)
        step(weights + index * tiling_.bytesPerStep(), start, index * wordBytes_);
    };
    int64_t rounds = words_ / unroll_;
    // The processor fetches several streams faster than one, and faster by itself than on request.
    constexpr int64_t streams = 4;
    int64_t roundsInStream = operands_.isMemoryBound ? rounds / streams : 0;
    k_.loop(roundsInStream, [&](Int round) {
      k_.loop(streams,
              [&](Int stream) { emitSteps((stream * roundsInStream + round) * unroll_, unroll_); });
    });
    k_.loop(streams * roundsInStream, rounds, 1, [&](Int round) {
      if (!operands_.isMemoryBound)
        prefetchShare(k_, operands_, tap * rounds + round, product(counts_) * rounds);
      emitSteps(round * unroll_, unroll_);
    });
    if (words_ % unroll_ != 0)
      emitSteps(rounds * unroll_, words_ % unroll_);
  }

  /// Broadcasts one word of each row against the panel's vectors.
  void step(Pointer weights, Int start, int64_t displacement) {
    std::vector<Vec> w;
    for (int column = 0; column < tiling_.vectors; ++column)
      w.push_back(loadWeights(weights + column * (tiling_.bytesPerStep() / tiling_.vectors)));
    for (size_t row = 0; row < operands_.rows.size(); ++row) {
      Vec word = k_.load(operands_.rows[row] + start + displacement, tiling_.wordKind(), 1);
      Vec x = k_.broadcast(word, tiling_.lanes);
      for (int column = 0; column < tiling_.vectors; ++column)
        accumulate(sums_[row * tiling_.vectors + column], x, w[column]);
    }
  }

  /// Loads `words` of each row at once. The weights pass through, a register at a time, and each is
  /// loaded while the one before is in use.
  void stepsByLane(Pointer weights, Int start, int words) {
    std::vector<Vec> x;
    for (Pointer row : operands_.rows)
      x.push_back(k_.loadInOrder(row + start, tiling_.wordKind(), words));
    // Vectors of weights, counted through all the steps.
    int count = words * tiling_.vectors;
    int inRegister = tiling_.wordKind() == I16 ? 2 : 1;
    auto load = [&](int first) {
      return loadWeights(weights + first * (tiling_.bytesPerStep() / tiling_.vectors),
                         std::min(inRegister, count - first));
    };
    auto lanes = static_cast<int>(tiling_.lanes * tiling_.format.channelMultiple);
    Vec next = load(0);
    for (int first = 0; first < count; first += inRegister) {
      Vec loaded =
          first + inRegister < count ? std::exchange(next, load(first + inRegister)) : next;
      for (int index = first; index < std::min(count, first + inRegister); ++index) {
        Vec w = k_.slice(loaded, (index - first) * lanes, lanes);
        std::vector<int> word(tiling_.lanes, index / tiling_.vectors);
        for (size_t row = 0; row < x.size(); ++row)
          accumulate(sums_[row * tiling_.vectors + index % tiling_.vectors],
                     k_.shuffle(x[row], word), w);
      }
    }
  }

  /// Gives each lane the words of its own group, a few words at a time to spare registers.
  void stepsAcrossGroups(Pointer weights, Int offset) {
    constexpr int wordsAtOnce = 4;
    auto words = static_cast<int>(words_);
    for (int first = 0; first < words; first += wordsAtOnce) {
      std::vector<Vec> w;
      for (int word = first; word < std::min(words, first + wordsAtOnce); ++word)
        w.push_back(loadWeights(weights + word * tiling_.bytesPerStep()));
      for (size_t row = 0; row < operands_.rows.size(); ++row) {
        Vec groups = k_.load(operands_.rows[row] + offset, tiling_.wordKind(),
                             tiling_.groupsPerPanel * words);
        for (int word = first; Vec wordWeights : w) {
          std::vector<int> sources(tiling_.lanes);
          for (int lane = 0; lane < tiling_.lanes; ++lane)
            sources[lane] = lane / (tiling_.lanes / tiling_.groupsPerPanel) * words + word;
          accumulate(sums_[row], k_.shuffle(groups, sources), wordWeights);
          ++word;
        }
      }
    }
  }

  Vec loadWeights(Pointer address, int vectors = 1) const {
    if (k_.target().isMicrocontroller && tiling_.format.channelMultiple == 4) // As one word.
      return k_.bitcast(k_.loadInOrder(address, I32, vectors), I8);
    auto count = static_cast<int>(tiling_.lanes * vectors * tiling_.format.channelMultiple);
    ElemKind kind = tiling_.weightsKind;
    Vec stored = k_.loadInOrder(address, memoryKind(kind), count);
    return tiling_.format.kind == I16    ? k_.cast(stored, I16)
           : tiling_.format.kind == BF16 ? stored
                                         : fromMemory(stored, kind);
  }

  void accumulate(const Variable &sum, Vec x, Vec w) const {
    Vec before = sum.get();
    sum.set(isFloat(tiling_.wordKind()) && tiling_.format.channelMultiple == 1
                ? multiplyAdd(x, w, before)
                : addWordProducts(before, k_.bitcast(x, memoryKind(tiling_.format.kind)), w));
  }

  Emitter &k_;
  const Tiling &tiling_;
  const TileOperands &operands_;
  int64_t wordBytes_;
  /// The loops over the window, and the run of words inside them.
  Shape counts_;
  int64_t words_;
  int64_t unroll_;
  std::vector<Variable> sums_;
};

} // namespace

void prefetchShare(Emitter &k, const TileOperands &operands, Int round, int64_t rounds) {
  int64_t share = ceilDiv(operands.prefetchBytes, rounds);
  for (int64_t offset = 0; offset < share; offset += cacheLineBytes)
    k.prefetch(operands.upcoming + round * share + offset);
  if (operands.alongside)
    operands.alongside(round, rounds);
}

void forEachTap(Emitter &k, std::span<const int64_t> taps, std::span<const int64_t> strides,
                FunctionRef<void(Int, Int)> body) {
  if (taps.empty())
    return body(0, 0);
  size_t last = taps.size() - 1;
  forEachTap(k, taps.first(last), strides, [&](Int outerTap, Int outerOffset) {
    k.loop(taps[last], [&](Int index) {
      Int tap = outerTap * taps[last] + index;
      body(tap, outerOffset + index * strides[last]);
    });
  });
}

void emitTile(Emitter &k, const Tiling &tiling, const TileOperands &operands) {
  Tile(k, tiling, operands).emit();
}

} // namespace ingot::cpu
