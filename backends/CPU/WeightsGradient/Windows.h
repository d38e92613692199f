// Both operands of a weights gradient are read as windows, one for each position.
#pragma once

#include "CPU/Emitter.h"
#include "Lowering/ConvProblem.h"

namespace ingot::cpu {

/// The windows that cut the gradient of `problem`'s result into patches, or else into pixels.
ConvProblem gradientInPatches(const ConvProblem &problem, const Shape &patch);
ConvProblem gradientInPixels(const ConvProblem &problem);

/// The operand is the input of `geometry`, and its positions are that one's output pixels.
class Windows {
public:
  struct Place {
    /// Of the window's first tap, which may lie in the padding.
    std::vector<Int> origin;
    Pointer first;
    /// A block may be filled up with positions beyond the last.
    Condition exists;
  };

  Windows(ConvProblem geometry, Pointer data, Pointer zeros);

  const ConvProblem &geometry() const { return geometry_; }
  int64_t pixelBytes() const { return geometry_.inputChannels() * byteSize(geometry_.kind); }
  Pointer data() const { return data_; }
  /// As many as a pixel has channels.
  Pointer zeros() const { return zeros_; }

  Place at(Int position, Int channel) const;
  /// The distance in bytes from the start of the operand to a window, and from there to a tap.
  Int offsetOf(Int position, Int channel) const;
  Int offsetOf(std::span<const Int> tap) const;
  /// Emits the loops over a window. `body` gets a tap and its number.
  void forEachTap(FunctionRef<void(const std::vector<Int> &, Int)> body,
                  const std::vector<Int> &outer = {}, Int number = 0) const;

  Condition isInside(const Place &place, std::span<const Int> tap) const;
  Condition isAllInside(const Place &place) const;
  /// The tap's channels, or zeros.
  Pointer source(const Place &place, std::span<const Int> tap) const;

private:
  /// The image, and then the coordinates of the first tap.
  std::vector<Int> originOf(Int position) const;

  Emitter &k_;
  ConvProblem geometry_;
  Pointer data_, zeros_;
};

/// Fetches a block's part of an operand from memory, while the block before is multiplied.
class Lookahead {
public:
  Lookahead(const Windows &windows, int64_t positions, int64_t channels);

  /// For the list of the runs to fetch.
  int64_t scratchBytes() const;
  void aim(Pointer scratch, Int firstPosition, Int channel);
  /// Fetches what falls to one of so many rounds.
  void prefetch(Int round, int64_t rounds) const;

private:
  const Windows &windows_;
  int64_t positions_;
  /// The taps that no earlier window has had, each the start of a run of so many lines.
  Shape newTaps_;
  int64_t lines_;
  /// The list, or the first run if they are evenly spaced.
  std::optional<Pointer> target_;
};

} // namespace ingot::cpu
