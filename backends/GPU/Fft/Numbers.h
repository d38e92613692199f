// The numbers for which a butterfly writes its statements.
#pragma once

#include "GPU/Scalars.h"
#include "Lowering/Fft/Butterflies.h"

namespace ingot::gpu {

/// A float in a kernel.
struct Float {
  Writer *k;
  Text text;

  Float operator+(const Float &other) const { return define(text + " + " + other.text); }
  Float operator-(const Float &other) const { return define(text + " - " + other.text); }
  Float operator*(const Float &other) const { return define(text + " * " + other.text); }
  Float operator-() const { return {k, "(-" + text + ")"}; }

  friend Float multiplyAdd(const Float &a, const Float &b, const Float &c) {
    return a.define(fmt::format("fmaf({}, {}, {})", a.text, b.text, c.text));
  }
  friend Float constantLike(const Float &like, double number) {
    return {like.k, literal(ElemKind::F32, number)};
  }

  Float define(const Text &value) const { return {k, k->define("float", "f", value)}; }
};

using ComplexFloat = fft::Complex<Float>;
using ComplexFloats = fft::Numbers<Float>;

/// Reads a float2.
inline ComplexFloat complexFrom(Writer &k, const Text &pair) {
  Text name = k.define("float2", "z", pair);
  return {{&k, name + ".x"}, {&k, name + ".y"}};
}

inline Text pairOf(const ComplexFloat &z) {
  return fmt::format("make_float2({}, {})", z.re.text, z.im.text);
}

} // namespace ingot::gpu
