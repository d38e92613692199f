#include "Ops/Window.h"

namespace ingot {

Shape spatialPart(const Shape &shape) { return {shape.begin() + 1, shape.end() - 1}; }

Window withDefaults(Window window, const Type &operand) {
  size_t axes = std::max<size_t>(operand.rank(), 2) - 2;
  auto fill = [](Shape &list, const Shape &byDefault) {
    if (list.empty())
      list = byDefault;
  };
  fill(window.strides, Shape(axes, 1));
  fill(window.dilations, Shape(axes, 1));
  fill(window.padsBefore, Shape(axes, 0));
  fill(window.padsAfter, window.padsBefore);
  return window;
}

Attributes attributesOf(Window &window) {
  return {{"strides", &window.strides},
          {"padsBefore", &window.padsBefore},
          {"padsAfter", &window.padsAfter},
          {"dilations", &window.dilations}};
}

Shape windowedShape(const Type &x, const Shape &size, const Window &window, int64_t channels) {
  constexpr int64_t largest = int64_t{1} << 24;
  auto requireList = [&](std::string_view name, const Shape &list, int64_t least) {
    require(list.size() + 2 == x.rank(), "{} needs one entry for each spatial axis, not {}", name,
            toString(list));
    for (int64_t entry : list)
      require(entry >= least && entry <= largest, "{} is {}, and must lie between {} and {}", name,
              toString(list), least, largest);
  };
  requireList("the window's size", size, 1);
  requireList("strides", window.strides, 1);
  requireList("dilations", window.dilations, 1);
  requireList("padsBefore", window.padsBefore, 0);
  requireList("padsAfter", window.padsAfter, 0);

  Shape shape = {x.shape()[0]};
  for (size_t axis = 0; axis < size.size(); ++axis) {
    int64_t padded = x.shape()[axis + 1] + window.padsBefore[axis] + window.padsAfter[axis];
    int64_t reach = (size[axis] - 1) * window.dilations[axis] + 1;
    require(reach <= padded, "the window {} is larger than the padded input", toString(size));
    shape.push_back((padded - reach) / window.strides[axis] + 1);
  }
  shape.push_back(channels);
  return shape;
}

Index pixelsUnderWindow(const Shape &x, const Shape &size, const Window &window,
                        const Shape &result, int64_t resultPixel) {
  Index at = unflatten(resultPixel, {result.begin(), result.end() - 1});
  Index pixels;
  forEachIndex(size, [&](const Index &tap) {
    int64_t pixel = at[0];
    bool isInside = true;
    for (size_t axis = 0; axis < size.size() && isInside; ++axis) {
      int64_t position = at[axis + 1] * window.strides[axis] + tap[axis] * window.dilations[axis] -
                         window.padsBefore[axis];
      isInside = position >= 0 && position < x[axis + 1];
      pixel = pixel * x[axis + 1] + position;
    }
    pixels.push_back(isInside ? pixel : inPadding);
  });
  return pixels;
}

} // namespace ingot
