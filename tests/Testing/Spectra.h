// Fourier transforms of pairs of f32, and what they must give.
#pragma once

#include "Ops/Arrays.h"
#include "Ops/Fft.h"
#include "Support/FunctionRef.h"
#include "Tensor/Indexing.h"

#include <complex>
#include <numbers>

namespace ingot {

/// The definition, in f64.
inline std::vector<double> directSums(const Tensor &z, size_t axis, bool inverse) {
  std::vector<double> parts = z.toValues();
  std::vector<double> sums(parts.size());
  int64_t length = z.shape()[axis];
  int64_t step = stridesOf(z.shape())[axis];
  std::vector<std::complex<double>> roots;
  for (int64_t k = 0; k < length; ++k)
    roots.push_back(std::polar(1.0, (inverse ? 2 : -2) * std::numbers::pi * static_cast<double>(k) /
                                        static_cast<double>(length)));
  for (int64_t at = 0; at < z.size(); at += 2) {
    int64_t frequency = at / step % length;
    std::complex<double> sum;
    for (int64_t n = 0; n < length; ++n) {
      int64_t from = at + (n - frequency) * step;
      sum += std::complex(parts[from], parts[from + 1]) * roots[n * frequency % length];
    }
    sums[at] = sum.real();
    sums[at + 1] = sum.imag();
  }
  return sums;
}

inline double normOfError(const Tensor &actual, const std::vector<double> &expected) {
  double error = 0, norm = 0;
  for (size_t index = 0; double number : actual.toValues()) {
    error += std::pow(number - expected[index], 2);
    norm += std::pow(expected[index++], 2);
  }
  return std::sqrt(error / norm);
}

inline Value transform(Value z, int64_t axis, bool inverse = false, Shape operandCuts = {},
                       Shape resultCuts = {}) {
  Fft op(axis, inverse);
  op.operandCuts = std::move(operandCuts);
  op.resultCuts = std::move(resultCuts);
  return builderOf(z).graph().apply(op, {z});
}

inline Function functionOf(const Type &input, FunctionRef<Value(Value)> body) {
  Function function("f");
  Builder b(function);
  b.output("y", body(b.input("x", input)));
  return function;
}

} // namespace ingot
