#include "Tensor/Compare.h"

#include "Tensor/Elements.h"
#include "Tensor/Pairs.h"

namespace ingot {

double relativeError(const Tensor &actual, const Tensor &expected) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (actual.shape() != expected.shape())
    return infinity;
  std::vector<double> got = asReal(actual).toValues();
  std::vector<double> wanted = asReal(expected).toValues();
  if (got.size() != wanted.size())
    return infinity;
  double squaredError = 0;
  double squaredNorm = 0;
  for (size_t index = 0; index < got.size(); ++index) {
    double a = got[index];
    double b = wanted[index];
    if (std::isfinite(a) && std::isfinite(b)) {
      squaredError += (a - b) * (a - b);
      squaredNorm += b * b;
    } else if (a != b && !(std::isnan(a) && std::isnan(b))) {
      return infinity;
    }
  }
  return squaredError == 0 ? 0 : std::sqrt(squaredError / squaredNorm);
}

bool identical(const Tensor &a, const Tensor &b) {
  return a.type() == b.type() && bytesOf(a) == bytesOf(b);
}

} // namespace ingot
