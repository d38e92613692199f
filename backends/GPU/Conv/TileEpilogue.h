#pragma once

#include "GPU/Conv/Tiling.h"
#include "GPU/Formula.h"

namespace ingot::gpu {

/// Turns a thread's `sums` into results, straight from its registers.
class TileEpilogue {
public:
  /// If the grid splits in memory, `nest` has the splits before the pixels.
  TileEpilogue(Writer &k, const ConvStep &step, const TileGrid &grid, LoopNest nest);

  /// Starts the loads of what differs from pixel to pixel, such as a residual, so that the
  /// products hide their latency.
  void loadEarly();
  void store();

private:
  /// Neighbouring channels of one pixel.
  struct Piece {
    Formula formula;
    Lanes sums;
    Text isInside;
  };

  bool variesByPixel(const Term::Load &load) const;

  const ConvStep &step_;
  const TileGrid &grid_;
  LoopNest nest_;
  /// By channels, and then by pixel.
  std::vector<std::vector<Piece>> pieces_;
};

} // namespace ingot::gpu
