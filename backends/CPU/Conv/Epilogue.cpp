#include "CPU/Conv/Epilogue.h"

#include "CPU/Conv/PanelLoop.h"
#include "CPU/Expressions.h"
#include "Support/Arithmetic.h"
#include "Support/Memory.h"

#include <algorithm>
#include <array>

namespace ingot::cpu {

Epilogue::Epilogue(Emitter &k, const Group &group)
    : k_(k), nest_(lowerToLoops(group)), sumKind_(arithmeticKind(group.anchor->result().kind())) {
  nest_.coalesce(0, nest_.parallelRank - 1);
}

void Epilogue::startSums(const PanelLoop &loop) {
  if (nest_.sums.empty())
    return;
  part_ = loop.block().number;
  loop.forEachWidth(
      [&](int64_t channels) { clearSums(k_, nest_, part_, loop.firstChannel(), channels); });
}

void Epilogue::emit(Pointer sums, Int pixel, Int firstChannel, int64_t channels) const {
  // Several vectors at once hide a formula's latency, as far as the registers go.
  bool needsRegisters = std::ranges::any_of(nest_.result, [](const Term &term) {
    const auto *apply = std::get_if<Term::Apply>(&term.form);
    return apply &&
           std::ranges::count(std::array{Opcode::Exp, Opcode::Log, Opcode::Erf, Opcode::Tanh,
                                         Opcode::Sin, Opcode::Cos, Opcode::Atan},
                              apply->opcode);
  });
  int width = k_.target().lanesOf(4) * k_.target().interleaved(!nest_.sums.empty()
                                                                   ? k_.target().vectorRegisters / 8
                                                               : needsRegisters ? 4
                                                                                : 8);
  std::vector<Int> coordinates = coordinatesOf(pixel);
  forEachVector(k_, channels, width, [&](Int first, int lanes) {
    store(k_.load(sums + first * byteSize(sumKind_), sumKind_, lanes), pixel, coordinates,
          firstChannel + first);
  });
}

void Epilogue::emit(Vec sums, Int pixel, Int firstChannel) const {
  store(sums, pixel, coordinatesOf(pixel), firstChannel);
}

std::vector<Int> Epilogue::coordinatesOf(Int pixel) const {
  return unflatten(pixel, std::span(nest_.extents).first(channelAxis()));
}

void Epilogue::store(Vec sums, Int pixel, std::vector<Int> coordinates, Int firstChannel) const {
  coordinates.push_back(firstChannel);
  storeResult(k_, nest_, {coordinates, channelAxis(), sums.lanes, {}, part_},
              pixel * nest_.extents.back() + firstChannel, sums);
}

bool Epilogue::fitsBesideTile() const {
  constexpr size_t mostTerms = 16;
  auto isOneInstruction = [](const Term &term) {
    using enum Opcode;
    const auto *apply = std::get_if<Term::Apply>(&term.form);
    return term.kind == ElemKind::F32 &&
           (!apply || std::ranges::count(std::array{Add, Sub, Mul, Max, Min}, apply->opcode));
  };
  return !k_.target().isMicrocontroller && nest_.sums.empty() && nest_.result.size() <= mostTerms &&
         std::ranges::all_of(nest_.result, isOneInstruction);
}

void Epilogue::prefetch(Int pixel, Int firstChannel) const {
  Int element = pixel * nest_.extents.back() + firstChannel;
  Int stored = element;
  if (nest_.resultAddress) { // In a concatenation, pixels are further apart.
    Positions first{coordinatesOf(pixel), channelAxis(), 1};
    stored = first.at(*nest_.resultAddress) + firstChannel;
  }
  k_.prefetch(k_.argument(nest_.resultArgument) + stored * byteSize(nest_.result.back().kind),
              Emitter::Intent::Write);
  std::set<size_t> fetched;
  auto fetchLoads = [&](const Expression &expression) {
    for (const Term &term : expression)
      if (const auto *load = std::get_if<Term::Load>(&term.form))
        if (load->address.strides == stridesOf(nest_.extents) &&
            fetched.insert(load->argument).second)
          k_.prefetch(k_.argument(load->argument) + element * byteSize(term.kind));
  };
  fetchLoads(nest_.result);
  for (const LoopNest::Sum &sum : nest_.sums)
    fetchLoads(sum.element);
}

void Epilogue::prefetch(Int firstPixel, int64_t pixels, Int firstChannel, int64_t channels) const {
  int64_t perLine = cacheLineBytes / byteSize(nest_.result.back().kind);
  k_.when(channels >= perLine ? k_.always() : k_.less(firstChannel % perLine, channels), [&] {
    for (int64_t pixel = 0; pixel < pixels; ++pixel)
      for (int64_t channel = 0; channel < channels; channel += perLine)
        prefetch(firstPixel + pixel, firstChannel + channel);
  });
}

void Epilogue::prefetchShare(Int firstPixel, int64_t pixels, Int firstChannel, int64_t channels,
                             Int round, int64_t rounds) const {
  int64_t perLine = cacheLineBytes / byteSize(nest_.result.back().kind);
  int64_t linesPerPixel = ceilDiv(channels, perLine);
  int64_t perRound = ceilDiv(pixels * linesPerPixel, rounds);
  k_.when(k_.less(round * perRound, pixels * linesPerPixel), [&] {
    for (int64_t index = 0; index < perRound; ++index) {
      Int line = round * perRound + index;
      prefetch(firstPixel + line / linesPerPixel, firstChannel + line % linesPerPixel * perLine);
    }
  });
}

bool Epilogue::outgrowsCaches() const {
  constexpr int64_t largeBytes = 8 << 20;
  return product(nest_.extents) * byteSize(nest_.result.back().kind) > largeBytes;
}

} // namespace ingot::cpu
