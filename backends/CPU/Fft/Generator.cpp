#include "CPU/Fft/Generator.h"

#include "CPU/Fft/Block.h"
#include "CPU/Functions.h"
#include "Support/Arithmetic.h"
#include "Support/Memory.h"

#include <algorithm>

namespace ingot::cpu {
namespace {

using Pass = fft::Plan::Pass;

/// Spreads the prefetches for one side of a block over the butterflies.
class Prefetcher {
public:
  Prefetcher(const FftBlock &block, const fft::Side &side, Int task)
      : k_(block.k), start_(block.addressOf(side, block.coordinatesOf(task), 0, 0)) {
    int64_t elementBytes = byteSize(side.kind);
    int64_t lines = block.sheaves * block.lanes;
    bool isAcross = block.liesAcross(side);
    if (side.pieces() > 1 || (!isAcross && side.step != side.parts()))
      return;
    rows_ = isAcross ? side.cuts.back() : lines;
    rowBytes_ = (isAcross ? side.step : side.strides.back()) * elementBytes;
    rowLength_ = ceilDiv((isAcross ? lines : side.cuts.back()) * side.parts() * elementBytes,
                         cacheLineBytes);
  }

  /// Share `index` of `shares`.
  void emit(Int index, int64_t shares) const {
    if (rows_ == 0)
      return;
    int64_t count = ceilDiv(rows_ * rowLength_, shares);
    int64_t run = std::gcd(count, rowLength_);
    k_.loop(count / run, [&](Int part) {
      Int first = index * (count / run) + part;
      int64_t runs = rowLength_ / run;
      Pointer address = start_ + first / runs * rowBytes_ + first % runs * (run * cacheLineBytes);
      for (int64_t line = 0; line < run; ++line)
        k_.prefetch(address + line * cacheLineBytes);
    });
  }

private:
  Emitter &k_;
  Pointer start_;
  int64_t rows_ = 0, rowBytes_ = 0;
  /// In lines of the cache.
  int64_t rowLength_ = 0;
};

class FftGenerator {
public:
  FftGenerator(Emitter &k, const Group &group) : k_(k), block_(k, group), plan_(block_.stage.plan) {
    if (block_.tasks() > 1)
      prefetchers_.emplace_back(block_, block_.lines.from, k.task() + 1);
    if (block_.tasks() > 1 &&
        !block_.stage.canWorkInPlace(group.root().operands[fft::Stage::Source].type()))
      prefetchers_.emplace_back(block_, block_.lines.to, k.task());
    for (const Pass &pass : plan_.passes)
      butterflies_ += plan_.points / pass.radix * (plan_.convolves() ? 2 : 1);
  }

  Launch generate() {
    loadBlock(block_);
    k_.loop(block_.sheaves, [&](Int index) {
      sheaf_ = block_.sheaf(index);
      done_ = index * butterflies_;
      clearPadding();
      plan_.convolves() ? convolve() : transform(plan_.inverse);
    });
    storeBlock(block_);
    return {
        .tasks = block_.tasks(), .scratchBytes = block_.scratchBytes(), .method = plan_.describe()};
  }

private:
  Pointer slot(Int index) const { return block_.slot(sheaf_, index); }

  void clearPadding() {
    Vec zeros = k_.constant(ElemKind::F32, block_.lanes, 0);
    k_.loop(block_.lines.from.cuts.back(), plan_.points, 1, [&](Int position) {
      block_.store(slot(plan_.convolves() ? position : block_.index(position)), {zeros, zeros});
    });
  }

  void transform(bool inverse) {
    for (const Pass &pass : plan_.passes)
      forEachButterfly(pass, [&](const fft::Numbers<Vec> &x, Int, Int column) {
        return fft::butterfly(twiddled(x, pass, column, inverse), inverse);
      });
  }

  void convolve() {
    multiplyByChirp(block_.lines.from.cuts.back());
    for (size_t index = plan_.passes.size(); index-- > 0;) {
      const Pass &pass = plan_.passes[index];
      forEachButterfly(pass, [&](const fft::Numbers<Vec> &x, Int first, Int column) {
        fft::Numbers<Vec> y = twiddled(fft::butterfly(x, false), pass, column, false);
        for (int q = 0; index == 0 && q < pass.radix; ++q)
          y[q] = y[q] * block_.factor(first + (plan_.filter + q));
        return y;
      });
    }
    transform(true);
    multiplyByChirp(block_.lines.to.cuts.back());
  }

  void multiplyByChirp(int64_t count) {
    k_.loop(count, [&](Int position) {
      block_.store(slot(position),
                   block_.load(slot(position)) * block_.factor(position + plan_.chirp));
    });
  }

  fft::Numbers<Vec> twiddled(fft::Numbers<Vec> x, const Pass &pass, Int column,
                             bool inverse) const {
    for (int q = 1; pass.stride > 1 && q < pass.radix; ++q) {
      ComplexVec twiddle = block_.factor(column * (pass.radix - 1) + (pass.twiddles + q - 1));
      x[q] = x[q] * (inverse ? twiddle.conjugate() : twiddle);
    }
    return x;
  }

  /// `compute` gets a butterfly's numbers, the first one's slot, and its place in its run.
  template <typename Compute>
  void forEachButterfly(const Pass &pass, Compute compute) {
    int64_t runs = plan_.points / pass.radix / pass.stride;
    k_.loop(runs, [&](Int run) {
      k_.loop(pass.stride, [&](Int column) {
        for (const Prefetcher &prefetcher : prefetchers_)
          prefetcher.emit(done_ + run * pass.stride + column, block_.sheaves * butterflies_);
        Int first = run * (pass.radix * pass.stride) + column;
        Pointer start = slot(first);
        fft::Numbers<Vec> x;
        for (int q = 0; q < pass.radix; ++q)
          x.push_back(block_.load(block_.slot(start, q * pass.stride)));
        for (int q = 0; const ComplexVec &y : compute(x, first, column))
          block_.store(block_.slot(start, q++ * pass.stride), y);
      });
    });
    done_ = done_ + runs * pass.stride;
  }

  Emitter &k_;
  FftBlock block_;
  const fft::Plan &plan_;
  std::vector<Prefetcher> prefetchers_;
  /// Of one sheaf.
  int64_t butterflies_ = 0;
  Pointer sheaf_{};
  /// The block's butterflies before the current pass.
  Int done_ = 0;
};

} // namespace

fft::Limits fftLimitsOf(const Target &target) {
  if (target.isMicrocontroller)
    return {.mostPoints = 1024, .largestRadix = 4};
  // A butterfly that spills costs more than the pass that it saves.
  return {.mostPoints = 8192, .largestRadix = target.vectorRegisters / 4};
}

Launch generateFft(Emitter &k, const Group &group) { return FftGenerator(k, group).generate(); }

} // namespace ingot::cpu
