#include "CPU/Conv/Epilogue.h"

#include "CPU/Expressions.h"

namespace ingot::cpu {

Epilogue::Epilogue(Emitter &k, const Group &group)
    : k_(k), nest_(lowerToLoops(group)), sumKind_(arithmeticKind(group.anchor->result().kind())) {
  nest_.coalesce(0, nest_.parallelRank - 1);
}

void Epilogue::emit(Pointer sums, Int pixel, Int firstChannel, int64_t channels) const {
  size_t channelAxis = nest_.parallelRank - 1;
  std::vector<Int> coordinates = unflatten(pixel, std::span(nest_.extents).first(channelAxis));
  int width = k_.target().vectorBytes / 4 * (k_.target().vectorRegisters / 8);
  forEachVector(k_, channels, width, [&](Int first, int lanes) {
    Positions positions{coordinates, channelAxis, lanes};
    Int channel = positions.coordinates.emplace_back(firstChannel + first);
    Vec accumulator = k_.load(sums + first * byteSize(sumKind_), sumKind_, lanes);
    storeResult(k_, nest_, positions, pixel * nest_.extents.back() + channel, accumulator);
  });
}

void Epilogue::prefetch(Int pixel, Int firstChannel) const {
  Int element = pixel * nest_.extents.back() + firstChannel;
  k_.prefetch(k_.argument(nest_.resultArgument) + element * byteSize(nest_.result.back().kind));
  for (const Term &term : nest_.result)
    if (const auto *load = std::get_if<Term::Load>(&term.form))
      if (load->address.strides == stridesOf(nest_.extents))
        k_.prefetch(k_.argument(load->argument) + element * byteSize(term.kind));
}

} // namespace ingot::cpu
