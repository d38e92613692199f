#include "CPU/Conv/Panels.h"

#include "Support/Arithmetic.h"

namespace ingot::cpu {

Value packPanels(Builder &b, Value weights, int64_t sectionChannels, int64_t width, int64_t word) {
  int64_t sections = weights.shape()[0] * weights.shape()[1] / sectionChannels;
  int64_t taps = weights.shape()[2];
  int64_t inputs = weights.shape()[3];
  int64_t panels = ceilDiv(sectionChannels, width);
  int64_t words = ceilDiv(inputs, word);
  weights = b.reshape(weights, {sections, sectionChannels, taps, inputs});
  if (Shape padding = {0, panels * width - sectionChannels, 0, words * word - inputs};
      padding != Shape(4))
    weights = b.pad(weights, Shape(4), padding);
  return b.transpose(b.reshape(weights, {sections * panels, width, taps * words, word}),
                     {0, 2, 1, 3});
}

int64_t largestDivisor(int64_t number, int64_t most) {
  int64_t divisor = std::min(number, most);
  while (number % divisor != 0)
    --divisor;
  return divisor;
}

} // namespace ingot::cpu
