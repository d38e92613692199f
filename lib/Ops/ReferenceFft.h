#pragma once

#include <complex>
#include <vector>

namespace ingot {

/// The forward transform in f64, by the plainest fast way: radix 2, under Bluestein's convolution
/// for other lengths.
class ReferenceFft {
public:
  using Numbers = std::vector<std::complex<double>>;

  explicit ReferenceFft(size_t length);
  Numbers transform(Numbers x) const;

private:
  Numbers byHalves(Numbers x) const;

  size_t points_;
  Numbers roots_, chirp_, filter_;
};

} // namespace ingot
