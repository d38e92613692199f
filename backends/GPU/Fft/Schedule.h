// How a block's threads share the passes of some lines, which lie in shared memory between them.
//
// There a number has one coordinate for each pass, the digit of its slot that the pass combines,
// and a last one for its line. Slots, positions and addresses are all linear in these.
#pragma once

#include "Lowering/Fft/Stage.h"

namespace ingot::gpu {

/// A block's lines fill at most the 32 KiB of shared memory that OpenCL promises.
constexpr fft::Limits fftLimits{.mostPoints = 4096, .largestRadix = 16};

/// What happens between two barriers. The first sweep reads the operand, and the last writes the
/// result, straight from the registers.
struct Sweep {
  enum class Work : uint8_t {
    /// Only moves numbers, for a pass whose own accesses would be scattered.
    Copy,
    Pass,
    /// A pass on the way into a convolution.
    MirroredPass,
    /// The first pass, on both sides of a convolution's filter.
    Filter,
  };

  Work work;
  size_t pass = 0;
  /// The other axes, whose coordinates make a task. Neighbouring threads differ in the last.
  std::vector<size_t> axes;
};

struct FftSchedule {
  /// Shared memory serves half a warp at once, if their numbers lie in different pairs of banks.
  static constexpr int banks = 16;

  /// The radices, and then the lines of a block.
  Shape extents;
  /// What a step along each axis adds to the slot, to the operand's position, and to the place in
  /// shared memory.
  Index slots, positions, places;
  /// If not 0, the bits of a place from this one up are XORed into those that choose its bank.
  int swizzle = 0;
  std::vector<Sweep> sweeps;
  int threads = 0;

  FftSchedule(const fft::Plan &plan, const fft::Lines &lines);

  int64_t linesPerBlock() const { return extents.back(); }
  int64_t sharedNumbers() const;
  int64_t bankOf(int64_t place) const;
  Shape tasksOf(const Sweep &sweep) const;
};

} // namespace ingot::gpu
