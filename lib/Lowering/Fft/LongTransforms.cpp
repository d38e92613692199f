#include "Lowering/Fft/LongTransforms.h"

#include "IR/Rewrite.h"
#include "Lowering/Fft/Plan.h"
#include "Ops/Arrays.h"
#include "Ops/Fft.h"
#include "Support/Arithmetic.h"

#include <cmath>

namespace ingot::fft {
namespace {

/// `z` times constants of [..., 2], which broadcast against it.
Value times(Value z, const Tensor &factors, const Shape &shape) {
  Tensor direct = factors.clone();
  Tensor crossed = factors.clone();
  for (int64_t index = 0; index < factors.size(); index += 2) {
    direct.elements<float>()[index + 1] = factors.elements<float>()[index];
    crossed.elements<float>()[index] = -factors.elements<float>()[index + 1];
  }
  Builder b = builderOf(z);
  return z * b.constant(direct.reshaped(shape)) + flip(z, -1) * b.constant(crossed.reshaped(shape));
}

/// Transforms along the second axis of [outer, n, inner, 2].
class Splitter {
public:
  explicit Splitter(int64_t mostPoints) : mostPoints_(mostPoints) {}

  Value transform(Value z, bool inverse) const {
    int64_t length = extent(z, 1);
    if (pointsFor(length) <= mostPoints_)
      return builderOf(z).graph().apply(Fft(1, inverse), {z});
    auto rows = static_cast<int64_t>(std::sqrt(length));
    while (length % rows != 0)
      --rows;
    return rows > 1 ? asMatrix(z, rows, inverse) : asConvolution(z, inverse);
  }

private:
  /// Down the columns, twiddles, a transposition, and down the columns again.
  Value asMatrix(Value z, int64_t rows, bool inverse) const {
    int64_t outer = extent(z, 0), length = extent(z, 1), inner = extent(z, 2);
    int64_t columns = length / rows;
    Shape turns;
    for (int64_t row = 0; row < rows; ++row)
      for (int64_t column = 0; column < columns; ++column)
        turns.push_back(inverse ? -row * column : row * column);
    z = transform(reshape(z, {outer, rows, columns * inner, 2}), inverse);
    z = times(reshape(z, {outer, rows, columns, inner, 2}), rootsOfUnity(turns, length),
              {rows, columns, 1, 2});
    z = reshape(transpose(z, {0, 2, 1, 3, 4}), {outer, columns, rows * inner, 2});
    return reshape(transform(z, inverse), {outer, length, inner, 2});
  }

  Value asConvolution(Value z, bool inverse) const {
    int64_t length = extent(z, 1);
    int64_t points = pointsFor(length);
    Tensor chirp = chirpOf(length, inverse);
    z = padAxis(times(z, chirp, {length, 1, 2}), 1, 0, points - length);
    z = times(transform(z, false), filterOf(length, points, inverse), {points, 1, 2});
    return times(slice(transform(z, true), 1, 0, length), chirp, {length, 1, 2});
  }

  int64_t mostPoints_;
};

Value unpacked(Value z, const Shape &cuts) {
  if (cuts.empty())
    return z;
  int64_t outer = extent(z, 0), inner = extent(z, 2);
  Value runs = reshape(z, {cuts.back(), outer, inner, 2});
  Values pieces;
  for (size_t cut = 1; cut < cuts.size(); ++cut) {
    int64_t count = cuts[cut] - cuts[cut - 1];
    pieces.push_back(reshape(slice(runs, 0, cuts[cut - 1], count), {outer, count, inner, 2}));
  }
  return concat(pieces, 1);
}

Value packed(Value z, const Shape &cuts) {
  if (cuts.empty())
    return z;
  Values runs;
  for (size_t cut = 1; cut < cuts.size(); ++cut) {
    Value piece = slice(z, 1, cuts[cut - 1], cuts[cut] - cuts[cut - 1]);
    runs.push_back(reshape(piece, {piece.type().size()}));
  }
  return concat(runs, 0);
}

} // namespace

Function splitLongTransforms(Function function, int64_t mostPoints) {
  auto split = [&](Rewriter &r, const Node &node) -> Replacement {
    const auto *fft = node.as<Fft>();
    Value z = r.map(node.operands[0]);
    if (z.type().size() == 0)
      return z;
    Shape shape = z.shape();
    int64_t length = shape[fft->axis];
    if (pointsFor(length) <= mostPoints)
      return keep;
    int64_t outer = product(std::span(shape).first(fft->axis));
    z = reshape(z, {outer, length, z.type().size() / outer / length / 2, 2});
    z = Splitter(mostPoints).transform(unpacked(z, fft->operandCuts), fft->inverse);
    return reshape(packed(z, fft->resultCuts), shape);
  };
  return rewriteEach(isA<Fft>, std::move(function), split);
}

} // namespace ingot::fft
