// Functions of f32 and f64 vectors, accurate to a few units in the last place.
#pragma once

#include "CPU/Emitter.h"

namespace ingot::cpu {

/// a * b + c, with one rounding where the processor can.
Vec multiplyAdd(Vec a, Vec b, Vec c);

Vec absolute(Vec x);
Vec squareRoot(Vec x);
Vec roundToEven(Vec x);
Vec roundDown(Vec x);
Vec exponential(Vec x);
Vec logarithm(Vec x);
Vec sine(Vec x);
Vec cosine(Vec x);
Vec arcTangent(Vec x);
Vec hyperbolicTangent(Vec x);
Vec errorFunction(Vec x);

} // namespace ingot::cpu
