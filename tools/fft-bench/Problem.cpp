#include "FftBench/Problem.h"

#include "Support/Arithmetic.h"
#include "ingot/Builder.h"

#include <cmath>

namespace ingot {
namespace {

using enum ElemKind;

const Shape spatialAxes = {1, 2, 3};

Value spectrumOf(Builder &b, const Problem &problem, int64_t count) {
  Shape shape = problem.volume;
  shape.insert(shape.begin(), count);
  Value field = b.input("field", {problem.isComplex ? Complex64 : F32, shape});
  return b.name("spectrum", b.fft(b.cast(field, Complex64), spatialAxes));
}

} // namespace

Function Problem::forward(int64_t count) const {
  Function function("forward");
  Builder b(function);
  b.output("spectrum", spectrumOf(b, *this, count));
  return function;
}

Function Problem::roundTrip(int64_t count) const {
  Function function("round trip");
  Builder b(function);
  Value field = b.inverseFft(spectrumOf(b, *this, count), spatialAxes);
  b.output("field", isComplex ? field : b.cast(field, F32));
  return function;
}

double Problem::operations() const {
  auto points = static_cast<double>(product(volume));
  return 10 * static_cast<double>(batch) * points * std::log2(points);
}

} // namespace ingot
