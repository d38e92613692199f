// Small transforms as straight-line arithmetic, for any generator. `Real` is its number: it has
// + - *, a negation, `multiplyAdd(a, b, c)` and `constantLike(like, number)`.
#pragma once

#include <cmath>
#include <numbers>
#include <numeric>
#include <vector>

namespace ingot::fft {

template <typename Real>
struct Complex {
  Real re, im;

  Complex operator+(const Complex &other) const { return {re + other.re, im + other.im}; }
  Complex operator-(const Complex &other) const { return {re - other.re, im - other.im}; }
  Complex operator*(const Complex &other) const {
    return {multiplyAdd(re, other.re, -(im * other.im)), multiplyAdd(re, other.im, im * other.re)};
  }
  Complex conjugate() const { return {re, -im}; }
  Complex timesI() const { return {-im, re}; }
};

template <typename Real>
using Numbers = std::vector<Complex<Real>>;

inline double angleOf(int k, int n, bool inverse) {
  return (inverse ? 2 : -2) * std::numbers::pi * k / n;
}

/// `z` turned by k / n of a circle.
template <typename Real>
Complex<Real> turned(Complex<Real> z, int k, int n, bool inverse) {
  if (4 * k % n != 0) {
    double angle = angleOf(k, n, inverse);
    return z *
           Complex<Real>{constantLike(z.re, std::cos(angle)), constantLike(z.re, std::sin(angle))};
  }
  for (int quarters = (inverse ? 1 : 3) * (4 * k / n) % 4; quarters > 0; --quarters)
    z = z.timesI();
  return z;
}

/// The frequencies k and -k share their products.
template <typename Real>
Numbers<Real> oddButterfly(const Numbers<Real> &x, bool inverse) {
  auto n = static_cast<int>(x.size());
  Numbers<Real> sums, differences, y(n, x[0]);
  for (int j = 1; 2 * j < n; ++j) {
    sums.push_back(x[j] + x[n - j]);
    differences.push_back(x[j] - x[n - j]);
    y[0] = y[0] + sums.back();
  }
  auto addScaled = [](const Complex<Real> &sum, const Complex<Real> &z, double factor) {
    Real scale = constantLike(z.re, factor);
    return Complex<Real>{multiplyAdd(z.re, scale, sum.re), multiplyAdd(z.im, scale, sum.im)};
  };
  for (int k = 1; 2 * k < n; ++k) {
    Real sine = constantLike(x[0].re, std::sin(angleOf(k, n, inverse)));
    Complex<Real> even = x[0];
    Complex<Real> odd{differences[0].re * sine, differences[0].im * sine};
    for (int j = 1; 2 * j < n; ++j) {
      double angle = angleOf(j * k % n, n, inverse);
      even = addScaled(even, sums[j - 1], std::cos(angle));
      if (j > 1)
        odd = addScaled(odd, differences[j - 1], std::sin(angle));
    }
    y[k] = even + odd.timesI();
    y[n - k] = even - odd.timesI();
  }
  return y;
}

/// The transform of `x`. Two factors with nothing in common need no turns between them, as Good and
/// Thomas showed.
template <typename Real>
Numbers<Real> butterfly(const Numbers<Real> &x, bool inverse) {
  auto n = static_cast<int>(x.size());
  if (n <= 2)
    return n == 1 ? x : Numbers<Real>{x[0] + x[1], x[0] - x[1]};
  int rows = n > 4 && n % 4 == 0 ? 4 : 2;
  while (n % rows != 0)
    ++rows;
  if (rows == n)
    return oddButterfly(x, inverse);

  int columns = n / rows;
  bool areCoprime = std::gcd(rows, columns) == 1;
  std::vector<Numbers<Real>> grid(columns);
  for (int row = 0; row < rows; ++row) {
    Numbers<Real> part;
    for (int column = 0; column < columns; ++column)
      part.push_back(x[(row * (areCoprime ? columns : 1) + column * rows) % n]);
    for (int column = 0; const Complex<Real> &z : butterfly(part, inverse)) {
      grid[column].push_back(areCoprime ? z : turned(z, row * column, n, inverse));
      ++column;
    }
  }
  for (Numbers<Real> &column : grid)
    column = butterfly(column, inverse);
  Numbers<Real> y;
  for (int k = 0; k < n; ++k)
    y.push_back(grid[k % columns][areCoprime ? k % rows : k / columns]);
  return y;
}

} // namespace ingot::fft
