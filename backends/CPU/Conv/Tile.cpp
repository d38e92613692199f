#include "CPU/Conv/Tile.h"

#include "CPU/Conversions.h"
#include "CPU/Math.h"
#include "Support/Arithmetic.h"
#include "Support/Memory.h"

#include <algorithm>

namespace ingot::cpu {
namespace {

using enum ElemKind;

/// Adds to each lane of `sum` the products of the integers in that lane's word of `x` and of `w`.
Vec addWordProducts(Emitter &k, Vec sum, Vec x, Vec w) {
  bool isWide = sum.lanes == 16;
  switch (k.target().dot) {
  case Target::DotInstruction::Vpdpbusd:
    return k.intrinsic(isWide ? "llvm.x86.avx512.vpdpbusd.512" : "llvm.x86.avx512.vpdpbusd.256", I32,
                       sum.lanes, {sum, k.bitcast(x, I32), k.bitcast(w, I32)});
  case Target::DotInstruction::Pmaddwd:
    return sum + k.intrinsic(isWide ? "llvm.x86.avx512.pmaddw.d.512" : "llvm.x86.avx2.pmadd.wd", I32,
                             sum.lanes, {x, w});
  case Target::DotInstruction::None:
    break;
  }
  Vec wideX = k.cast(x, I32);
  Vec products = wideX * k.cast(w, I32);
  int parts = products.lanes / sum.lanes;
  Vec total = k.slice(products, 0, sum.lanes, parts);
  for (int part = 1; part < parts; ++part)
    total = total + k.slice(products, part, sum.lanes, parts);
  return sum + total;
}

class Tile {
public:
  Tile(Emitter &k, const ConvProblem &problem, const Blocks &blocks, const Tiling &tiling,
       const TileOperands &operands)
      : k_(k), problem_(problem), tiling_(tiling), operands_(operands),
        wordBytes_(byteSize(problem.sumKind())), counts_(problem.size) {
    for (size_t axis = 0; axis < counts_.size(); ++axis)
      strides_.push_back(blocks.byteStrides[axis] * problem.window.dilations[axis]);
    // Where one tap's channels run on into the next tap's, they are one loop.
    int64_t words = tiling.wordsPerGroup;
    if (tiling.groupsPerPanel == 1 && strides_.back() == words * wordBytes_) {
      words *= counts_.back();
      counts_.pop_back();
    }
    words_ = words;
    unroll_ = tiling.groupsPerPanel > 1 || words <= 8 ? words : words % 4 != 0 && words % 3 == 0 ? 3 : knob("U", 4);
  }

  void emit() {
    for (size_t index = 0; index < operands_.pixels.size() * tiling_.vectors; ++index)
      sums_.emplace_back(k_.constant(problem_.sumKind(), tiling_.lanes, 0));
    loopOverTaps(0, 0, 0);
    for (int64_t index = 0; const Variable &sum : sums_)
      k_.store(operands_.sums + index++ * tiling_.lanes * wordBytes_, sum.get());
  }

private:
  void loopOverTaps(size_t axis, Int tap, Int offset) {
    if (axis == counts_.size())
      return loopOverWords(tap, offset);
    k_.loop(counts_[axis], [&](Int index) {
      Int innerTap = tap * counts_[axis] + index;
      loopOverTaps(axis + 1, innerTap, offset + index * strides_[axis]);
    });
  }

  void loopOverWords(Int tap, Int offset) {
    auto emitSteps = [&](Int word, int64_t count) {
      Pointer weights = operands_.panel + (tap * words_ + word) * tiling_.bytesPerStep();
      if (tiling_.groupsPerPanel > 1)
        return stepsAcrossGroups(weights, offset);
      Int start = offset + word * wordBytes_;
      for (int64_t index = 0; index < count; ++index)
        step(weights + index * tiling_.bytesPerStep(), start, index * wordBytes_);
    };
    int64_t rounds = words_ / unroll_;
    int64_t prefetchStep =
        std::min(cacheLineBytes, ceilDiv(operands_.prefetchBytes, product(counts_) * rounds));
    k_.loop(rounds, [&](Int round) {
      if (prefetchStep > 0)
        k_.prefetch(operands_.upcoming + (tap * rounds + round) * prefetchStep);
      emitSteps(round * unroll_, unroll_);
    });
    if (words_ % unroll_ != 0)
      emitSteps(rounds * unroll_, words_ % unroll_);
  }

  /// Broadcasts one word of each pixel against the panel's vectors.
  void step(Pointer weights, Int start, int64_t displacement) {
    std::vector<Vec> w;
    for (int column = 0; column < tiling_.vectors; ++column)
      w.push_back(loadWeights(weights + column * (tiling_.bytesPerStep() / tiling_.vectors)));
    for (size_t row = 0; row < operands_.pixels.size(); ++row) {
      Vec word = k_.load(operands_.pixels[row] + start + displacement, problem_.sumKind(), 1);
      Vec x = k_.broadcast(word, tiling_.lanes);
      for (int column = 0; column < tiling_.vectors; ++column)
        accumulate(sums_[row * tiling_.vectors + column], x, w[column]);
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
      for (size_t row = 0; row < operands_.pixels.size(); ++row) {
        Vec groups = k_.load(operands_.pixels[row] + offset, problem_.sumKind(),
                             tiling_.groupsPerPanel * words);
        for (int word = first; Vec wordWeights : w) {
          std::vector<int> sources(tiling_.lanes);
          for (int lane = 0; lane < tiling_.lanes; ++lane)
            sources[lane] = static_cast<int>(lane / problem_.outputsPerGroup) * words + word;
          accumulate(sums_[row], k_.shuffle(groups, sources), wordWeights);
          ++word;
        }
      }
    }
  }

  Vec loadWeights(Pointer address) const {
    auto count = static_cast<int>(tiling_.lanes * tiling_.format.channelMultiple);
    ElemKind kind = tiling_.weightsKind;
    Vec w = fromMemory(k_.loadInOrder(address, memoryKind(kind), count), kind);
    return tiling_.format.kind == I16 ? k_.cast(w, I16) : w;
  }

  void accumulate(const Variable &sum, Vec x, Vec w) const {
    Vec before = sum.get();
    sum.set(problem_.isInteger() ? addWordProducts(k_, before, k_.bitcast(x, tiling_.format.kind), w)
                                 : multiplyAdd(x, w, before));
  }

  Emitter &k_;
  const ConvProblem &problem_;
  const Tiling &tiling_;
  const TileOperands &operands_;
  int64_t wordBytes_;
  /// The loops over the window, with their strides in bytes, and the run of words inside them.
  Shape counts_;
  Index strides_;
  int64_t words_;
  int64_t unroll_;
  std::vector<Variable> sums_;
};

} // namespace

void emitTile(Emitter &k, const ConvProblem &problem, const Blocks &blocks, const Tiling &tiling,
              const TileOperands &operands) {
  Tile(k, problem, blocks, tiling, operands).emit();
}

} // namespace ingot::cpu
