#include "GPU/Fft/StoredLine.h"

#include "GPU/Formula.h"

#include <algorithm>

namespace ingot::gpu {
namespace {

using enum ElemKind;

int partsPerAccess(const fft::Side &side) {
  int aligned = static_cast<int>(side.parts());
  for (const Index &terms : {side.strides, side.growth, {side.offset, side.pieceStride, side.step}})
    for (int64_t term : terms)
      aligned = largestPowerDividing(term, aligned);
  return Packed(side.kind, aligned).perAccess;
}

bool hasEqualPieces(const fft::Side &side) {
  return std::ranges::adjacent_find(side.cuts, [&](int64_t first, int64_t next) {
           return next - first != side.cuts[1];
         }) == side.cuts.end();
}

} // namespace

StoredLine::StoredLine(Writer &k, const fft::Side &side, const std::vector<Text> &coordinates,
                       size_t argument, size_t indices)
    : k_(k), side_(side), argument_(argument), indices_(indices),
      partsPerAccess_(partsPerAccess(side)),
      start_(k.define("Index", "start", Positions{coordinates}.at({side.offset, side.strides}))),
      growth_(k.define("Index", "growth", Positions{coordinates}.at({0, side.growth}))) {}

StoredLine::Piece StoredLine::pieceOf(const Text &position) {
  Text count = fmt::to_string(side_.cuts[1]);
  if (side_.pieces() == 1)
    return {"0", count};
  if (hasEqualPieces(side_))
    return {k_.define("Index", "first", fmt::format("(uint){0} / {1} * {1}", position, count)),
            count};
  // Pieces are about equal, so the search starts next to its goal.
  Text cut = k_.freshName("cut");
  k_.line("GLOBAL int *{} = (GLOBAL int *){} + {} + (uint){} * {} / {};", cut,
          k_.argument(indices_), side_.cutsIndex, position, side_.pieces(), side_.cuts.back());
  k_.line("while ({0} < {1}[0]) --{1};", position, cut);
  k_.line("while ({0} >= {1}[1]) ++{1};", position, cut);
  return {k_.define("Index", "first", cut + "[0]"),
          k_.define("Index", "count", fmt::format("{0}[1] - {0}[0]", cut))};
}

Text StoredLine::addressOf(const Text &position) {
  auto [first, count] = pieceOf(position);
  Text inLine = Positions{{first, position}}.at({0, {side_.pieceStride - side_.step, side_.step}});
  return k_.define("Index", "at", fmt::format("{} + {} * {} + {}", start_, count, growth_, inLine));
}

Text StoredLine::has(const LinePosition &position) const {
  return position.most < side_.cuts.back()
             ? Text()
             : fmt::format("{} < {}", position.value, side_.cuts.back());
}

std::vector<Text> StoredLine::loadParts(const Text &address) {
  Packed packed(side_.kind, partsPerAccess_);
  for (int part = 0; part < side_.parts(); part += partsPerAccess_)
    packed.load(k_, pointerTo(k_, argument_, side_.kind, fmt::format("{} + {}", address, part)));
  std::vector<Text> parts(side_.parts());
  for (int part = 0; part < side_.parts(); ++part)
    parts[part] = convertValue(packed.lane(part), side_.kind, F32);
  return parts;
}

ComplexFloats StoredLine::load(std::span<const LinePosition> positions) {
  // Beyond the end it reads position 0, which takes no branch.
  std::vector<Text> addresses;
  for (const LinePosition &position : positions) {
    Text isThere = has(position);
    addresses.push_back(!mayHave(position) ? Text()
                        : isThere.empty()
                            ? addressOf(position.value)
                            : addressOf(fmt::format("({} ? {} : 0)", isThere, position.value)));
  }
  Float zero{&k_, literal(F32, 0)};
  ComplexFloats numbers(positions.size(), {zero, zero});
  for (size_t index = 0; index < positions.size(); ++index) {
    if (addresses[index].empty())
      continue;
    Text isThere = has(positions[index]);
    for (Float *part = &numbers[index].re; const Text &value : loadParts(addresses[index])) {
      *part = zero.define(isThere.empty() ? value : fmt::format("{} ? {} : 0.0f", isThere, value));
      part = &numbers[index].im;
    }
  }
  return numbers;
}

void StoredLine::store(const LinePosition &position, const ComplexFloat &z) {
  Lanes parts = {z.re.text, z.im.text};
  parts.resize(side_.parts());
  Packed packed(side_.kind, partsPerAccess_);
  packed.pack(parts);
  k_.when(has(position), [&] {
    Text address = addressOf(position.value);
    for (int part = 0; part < side_.parts(); part += partsPerAccess_)
      packed.store(k_, pointerTo(k_, argument_, side_.kind, fmt::format("{} + {}", address, part)),
                   part);
  });
}

} // namespace ingot::gpu
