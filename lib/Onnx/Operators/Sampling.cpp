#include "Onnx/Operators.h"
#include "Onnx/Operators/Choices.h"
#include "Onnx/Operators/Interpolation.h"
#include "Onnx/Operators/RequireShape.h"
#include "Onnx/Operators/Windows.h"
#include "Support/Arithmetic.h"

namespace ingot::onnx {
namespace {

/// Position `index` of `axis`, without that axis.
Value component(Value x, int64_t axis, int64_t index) {
  return squeeze(slice(x, axis, index, 1), axis);
}

enum class Outside { Zeros, Border, Reflection };

/// Mirrors a whole position into the image: at the outer pixels' centres, or else their edges.
Value reflect(Value position, int64_t length, bool atCentres) {
  double period = atCentres ? std::max<int64_t>(2 * length - 2, 1) : 2 * length;
  Value phase = position - floor(position / period) * period;
  return minimum(phase, (atCentres ? period : period - 1) - phase);
}

Outputs gridSample(Call &call) {
  Value x = call.input(0);
  Value grid = widened(call.input(1));
  Shape lengths = spatialShape(x);
  int64_t axes = std::ssize(lengths);
  requireFloat(grid.type());
  require(grid.rank() == x.rank() && extent(grid, 0) == extent(x, 0) && extent(grid, -1) == axes,
          "the grid {} does not fit the input {}", grid.type(), x.type());
  bool alignCorners = call.flag("align_corners");
  auto filter = readChoice<Filter>(call, "mode",
                                   {{"linear", Filter::Linear},
                                    {"bilinear", Filter::Linear},
                                    {"nearest", Filter::Nearest},
                                    {"cubic", Filter::Cubic},
                                    {"bicubic", Filter::Cubic}});
  auto outside = readChoice<Outside>(call, "padding_mode",
                                     {{"zeros", Outside::Zeros},
                                      {"border", Outside::Border},
                                      {"reflection", Outside::Reflection}});

  Value images = channelsLast(x);
  if (filter != Filter::Nearest) {
    if (!isFloat(x.kind()))
      unsupported("interpolating {}", x.kind());
    images = widened(images);
    grid = cast(grid, images.kind());
  }
  std::vector<Neighbours> neighbours;
  for (int64_t axis = 0; axis < axes; ++axis) {
    int64_t length = lengths[axis];
    Value fromStart = component(grid, -1, axes - 1 - axis) + 1; // The grid lists x before y.
    Value position = (alignCorners ? fromStart * (length - 1) : fromStart * length - 1) / 2;
    neighbours.push_back(neighboursOf(position, filter));
    for (Neighbour &neighbour : neighbours.back())
      if (outside == Outside::Border)
        neighbour.position = clamp(neighbour.position, 0, length - 1);
      else if (outside == Outside::Reflection)
        neighbour.position = reflect(neighbour.position, length, alignCorners);
  }
  Value image = positionsAlong(component(grid, -1, 0), 0);
  return channelsFirst(cast(interpolate(images, image, neighbours), x.kind()));
}

Outputs affineGrid(Call &call) {
  Value theta = widened(call.input(0));
  requireFloat(theta.type());
  Shape size = call.constantIntegers(call.input(1));
  require(size.size() == 4 || size.size() == 5, "size needs 4 or 5 entries, not {}",
          toString(size));
  Shape lengths(size.begin() + 2, size.end());
  int64_t axes = std::ssize(lengths);
  requireExtents("size", lengths, axes, 0);
  requireShape("theta", theta, {size[0], axes, axes + 1});
  bool alignCorners = call.flag("align_corners");

  Shape columnShape = joined(joined({size[0]}, Shape(axes, 1)), {axes});
  auto column = [&](int64_t index) { return reshape(slice(theta, 2, index, 1), columnShape); };
  Value grid = column(axes);
  for (int64_t axis = 0; axis < axes; ++axis) {
    int64_t length = lengths[axis];
    double span = alignCorners ? std::max<int64_t>(length - 1, 1) : length;
    std::vector<double> coordinates;
    for (int64_t place = 0; place < length; ++place)
      coordinates.push_back((2 * place - (length - 1)) / span);
    Value along = alongAxis(constantVector(call.b, theta.kind(), coordinates), axis + 1, axes + 2);
    grid = grid + along * column(axes - 1 - axis);
  }
  return cast(grid, call.input(0).kind());
}

Outputs roiAlign(Call &call) {
  Value x = call.input(0);
  Value boxes = widened(call.input(1));
  Value imageOfBox = call.input(2);
  requireFloat(x.type());
  require(x.rank() == 4 && imageOfBox.rank() == 1, "needs 2-D images and a vector of indices");
  int64_t boxCount = extent(imageOfBox, 0);
  requireShape("rois", boxes, {boxCount, 4});
  auto combiner = readChoice<Opcode>(call, "mode", {{"avg", Opcode::Add}, {"max", Opcode::Max}});
  bool isHalfPixel =
      call.opset >= 16 && readChoice<bool>(call, "coordinate_transformation_mode",
                                           {{"half_pixel", true}, {"output_half_pixel", false}});
  Shape bins = {call.integer("output_height", 1), call.integer("output_width", 1)};
  requireExtents("the output's size", bins, 2, 1);
  int64_t samples = call.integer("sampling_ratio", 0);
  if (samples <= 0)
    unsupported("a sampling_ratio of 0, which makes the work depend on the boxes,");
  requireExtents("sampling_ratio", {samples}, 1, 1);

  // The samples are [boxes, rows of bins, samples, columns of bins, samples].
  Value layout =
      filled(call.b, {ElemKind::Bool, {boxCount, bins[0], samples, bins[1], samples}}, 0);
  boxes = boxes * call.real("spatial_scale", 1) - (isHalfPixel ? 0.5 : 0);
  std::vector<Neighbours> neighbours;
  for (int64_t axis : {0, 1}) {
    Value start = alongAxis(component(boxes, 1, 1 - axis), 0, 5);
    Value size = alongAxis(component(boxes, 1, 3 - axis), 0, 5) - start;
    if (!isHalfPixel)
      size = maximum(size, 1);
    Value bin = positionsAlong(layout, 1 + 2 * axis);
    Value sample = cast(bin * samples + positionsAlong(layout, 2 + 2 * axis), boxes.kind());
    Value position = start + (sample + 0.5) * (size / (bins[axis] * samples));
    // A sample within a pixel of the image moves onto it. Others stay outside, and are zero.
    int64_t length = extent(x, axis + 2);
    Value isFar = less(position, -1) | greater(position, length);
    neighbours.push_back(
        neighboursOf(select(isFar, position, clamp(position, 0, length - 1)), Filter::Linear));
  }

  // Looking the indices up checks their range.
  Value image = gather(reshape(positionsAlong(x, 0), {extent(x, 0)}), imageOfBox, 0);
  Value y = interpolate(widened(channelsLast(x)), alongAxis(image, 0, 5), neighbours, combiner);
  y = combiner == Opcode::Add ? call.b.mean(y, {2, 4}) : reduce(combiner, y, {2, 4});
  return channelsFirst(cast(y, x.kind()));
}

/// Where each tap of each window lies along one axis of the padded image. `like` is
/// [anything, kernel..., windows...].
Value paddedPositions(Value like, const Window &window, int64_t axis) {
  Value tap = positionsAlong(like, 1 + axis) * window.dilations[axis];
  return tap + positionsAlong(like, 1 + std::ssize(window.strides) + axis) * window.strides[axis];
}

Outputs deformConv(Call &call) {
  Value x = call.input(0);
  Value weights = call.input(1);
  requireFloat(x.type());
  Shape lengths = spatialShape(x);
  Shape kernel = spatialShape(weights);
  Window window = readWindow(call, lengths, kernel);
  Shape windows = windowCounts(lengths, kernel, window);
  int64_t axes = std::ssize(lengths), taps = product(kernel), places = product(windows);
  int64_t batch = extent(x, 0), channels = extent(x, 1), outputs = extent(weights, 0);
  int64_t groups = call.integer("offset_group", 1);
  require(groups > 0 && groups <= channels && channels % groups == 0,
          "the channels do not divide into {} offset groups", groups);
  requireShape("offset", call.input(2),
               joined({batch, product(Shape{groups, taps, axes})}, windows));

  // Each offset group is sampled as an image of its own.
  Value images = reshape(x, joined({batch * groups, channels / groups}, lengths));
  Shape samples = joined(joined({batch * groups}, kernel), windows);
  Value offsets = reshape(widened(call.input(2)), {batch * groups, taps, axes, places});
  std::vector<Neighbours> neighbours;
  Value offset;
  for (int64_t axis = 0; axis < axes; ++axis) {
    offset = reshape(slice(offsets, 2, axis, 1), samples);
    Value regular = paddedPositions(offset, window, axis) - window.padsBefore[axis];
    neighbours.push_back(neighboursOf(cast(regular, offset.kind()) + offset, Filter::Linear));
  }
  Value patches = interpolate(widened(channelsLast(images)), positionsAlong(offset, 0), neighbours);
  if (Value mask = call.optionalInput(4)) {
    requireShape("mask", mask, joined({batch, groups * taps}, windows));
    patches = patches * reshape(widened(mask), joined(samples, {1}));
  }

  // With each patch as a row of an image, a kernel as wide as that image does the rest.
  patches = reshape(patches, {batch, groups, taps, places, channels / groups});
  patches = reshape(transpose(patches, {0, 3, 2, 1, 4}), {batch, places, taps, channels});
  weights = reshape(channelsLast(widened(weights)), {outputs, 1, taps, extent(weights, 1)});
  Value y = call.b.conv(patches, weights, {}, call.integer("group", 1));
  if (Value bias = call.optionalInput(3)) {
    requireShape("B", bias, {outputs});
    y = y + widened(bias);
  }
  return channelsFirst(reshape(cast(y, x.kind()), joined(joined({batch}, windows), {outputs})));
}

Outputs col2Im(Call &call) {
  Value columns = call.input(0);
  Shape lengths = call.constantIntegers(call.input(1));
  Shape kernel = call.constantIntegers(call.input(2));
  require(!lengths.empty(), "image_shape is empty");
  requireExtents("image_shape", lengths, lengths.size(), 0);
  Window window = readWindow(call, lengths, kernel);
  Shape windows = windowCounts(lengths, kernel, window);
  int64_t taps = product(kernel), places = product(windows);
  require(columns.rank() == 3 && extent(columns, 1) % taps == 0 && extent(columns, 2) == places,
          "the input is {}, and must be [batch, channels * {}, {}]", columns.type(), taps, places);
  Shape leading = {extent(columns, 0), extent(columns, 1) / taps};
  int64_t planes = product(leading);

  Value blocks = reshape(widened(columns), joined(joined({planes}, kernel), windows));
  Shape padded;
  Value pixel = call.b.scalar(ElemKind::I64, 0);
  for (size_t axis = 0; axis < lengths.size(); ++axis) {
    padded.push_back(window.padsBefore[axis] + lengths[axis] + window.padsAfter[axis]);
    pixel = pixel * padded.back() + paddedPositions(blocks, window, axis);
  }
  int64_t count = checkedMultiply(taps, places);
  Value updates = transpose(reshape(blocks, {planes, count}), {1, 0});
  Value y = filled(call.b, {blocks.kind(), {product(padded), planes}}, 0);
  y = scatterRows(y, reshape(pixel, {count}), updates, Opcode::Add);
  y = reshape(transpose(y, {1, 0}), joined(leading, padded));
  for (size_t axis = 0; axis < lengths.size(); ++axis)
    y = slice(y, axis + 2, window.padsBefore[axis], lengths[axis]);
  return cast(y, columns.kind());
}

} // namespace

void addSampling(OperatorTable &table) {
  table["AffineGrid"] = affineGrid;
  table["Col2Im"] = col2Im;
  table["DeformConv"] = deformConv;
  table["GridSample"] = gridSample;
  table["RoiAlign"] = roiAlign;
}

} // namespace ingot::onnx
