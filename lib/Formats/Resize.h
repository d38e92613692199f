#pragma once

#include "ingot/Tensor.h"

namespace ingot {

/// One axis is resized to `resized` pixels, of which `count` from `first` on are kept.
struct AxisWindow {
  int64_t resized;
  int64_t first;
  int64_t count;
};

/// Resizes u8[height,width,3] with an antialiased bilinear filter that rounds as Pillow does, the
/// width first. (Pillow 13 does the height first for some tall images, which can differ by a
/// level.) The work depends on the window, and not on the whole resized image.
Tensor resizeWindow(const Tensor &image, AxisWindow rows, AxisWindow columns);

} // namespace ingot
