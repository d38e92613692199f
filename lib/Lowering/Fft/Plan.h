// How a kernel transforms one line, in place in fast memory, for any backend.
#pragma once

#include "ingot/Tensor.h"

namespace ingot::fft {

/// The length itself if its prime factors are small, or else that of Bluestein's convolution.
int64_t pointsFor(int64_t length);

/// A line of `length` numbers lies in `points` slots.
///
/// If the two are equal, position n goes into slot `slotOf(n)`, and the passes leave frequency k in
/// slot k.
///
/// Otherwise position n, times `chirp[n]`, goes into slot n, and zeros follow. The passes run
/// forward, from the last to the first and with their twiddles after their butterflies. Slot s is
/// multiplied by `filter[s]`. The passes then run as usual, but inverse, and frequency k is slot k
/// times `chirp[k]`. These two tables hold the direction.
struct Plan {
  /// In each run of `radix * stride` slots, butterfly j takes the slots j + q * stride. Before it,
  /// number q is multiplied by twiddle j * (radix - 1) + q - 1, or for the inverse by its
  /// conjugate. Number 0 has no twiddle, and nor has the first pass.
  struct Pass {
    int radix;
    int64_t stride;
    int64_t twiddles;
  };

  int64_t length = 0, points = 0;
  bool inverse = false;
  std::vector<Pass> passes;
  /// Like a pass's `twiddles`, these say where a table starts among the `factors`.
  int64_t chirp = 0, filter = 0;

  Plan() = default;
  /// Only a prime radix may exceed `largestRadix`.
  Plan(int64_t length, bool inverse, int largestRadix);

  bool convolves() const { return points != length; }
  int64_t slotOf(int64_t position) const;
  /// f32 [count, 2].
  Tensor factors() const;
  /// Such as "8x8x4" or "bluestein 12x9x5".
  std::string describe() const;
};

/// exp(-2 pi i k / n) for each k that `numerators` lists, as f32 [count, 2].
Tensor rootsOfUnity(std::span<const int64_t> numerators, int64_t n);

/// Bluestein's tables, as f32 [length, 2] and [points, 2]. The filter is a spectrum in natural
/// order, divided by `points`.
Tensor chirpOf(int64_t length, bool inverse);
Tensor filterOf(int64_t length, int64_t points, bool inverse);

} // namespace ingot::fft
