// What a task of an FFT kernel works on. A sheaf is as many lines as a vector has lanes, and a
// block is a few neighbouring sheaves. In the thread's scratch memory, each slot of a sheaf has a
// vector of real parts and one of imaginary parts, so that the butterflies need no shuffles.
#pragma once

#include "CPU/Emitter.h"
#include "Lowering/Fft/Butterflies.h"
#include "Lowering/Fft/Stage.h"

namespace ingot::cpu {

inline Vec constantLike(Vec like, double number) {
  return like.emitter->constantLike(like, number);
}

using ComplexVec = fft::Complex<Vec>;

class FftBlock {
public:
  FftBlock(Emitter &k, const Group &group);

  Emitter &k;
  const fft::Stage &stage;
  /// The lanes run along the last axis.
  fft::Lines lines;
  int lanes;
  int64_t sheaves = 1;

  int64_t tasks() const;
  int64_t scratchBytes() const { return sheaves * sheafBytes(); }
  /// Those of a task's first line.
  std::vector<Int> coordinatesOf(Int task) const;

  /// Whether one vector holds a position of neighbouring lines.
  bool liesAcross(const fft::Side &side) const;
  /// Where the first position of a piece lies, for the line at `coordinates`.
  Pointer addressOf(const fft::Side &side, const std::vector<Int> &coordinates, Int first,
                    Int count) const;

  Pointer sheaf(Int index) const { return k.scratch() + index * sheafBytes(); }
  Pointer slot(Pointer sheaf, Int index) const { return sheaf + index * slotBytes(); }
  ComplexVec load(Pointer slot) const;
  void store(Pointer slot, ComplexVec number) const;

  /// From the stage's tables.
  Int index(Int position) const;
  ComplexVec factor(Int position) const;

private:
  int64_t slotBytes() const { return 2 * int64_t{sizeof(float)} * lanes; }
  /// With one slot more, so that the sheaves do not compete for the cache's sets.
  int64_t sheafBytes() const { return (stage.plan.points + 1) * slotBytes(); }
  Shape grid() const;
};

/// Between memory and the slots, for this task's block.
void loadBlock(const FftBlock &block);
void storeBlock(const FftBlock &block);

} // namespace ingot::cpu
