#include "GPU/Packing.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

namespace ingot::gpu {
namespace {

using enum ElemKind;

int sizeOf(ElemKind kind) { return static_cast<int>(byteSize(kind)); }

std::string_view accessType(const Packed &packed) {
  int size = sizeOf(packed.kind);
  return size == 8 ? typeOf(packed.kind) : bitsType(int64_t{size} * packed.perAccess);
}

Text wordFrom(ElemKind kind, std::span<const Text> lanes) {
  if (sizeOf(kind) == 8)
    return lanes[0];
  if (kind == F32)
    return fmt::format("floatBits({})", lanes[0]);
  if (isHalf(kind))
    return fmt::format("{}({}, {})", kind == F16 ? "packHalves" : "packBFloats", lanes.front(),
                       lanes.back());
  std::vector<Text> fields;
  for (int shift = 0; const Text &lane : lanes) {
    fields.push_back(fmt::format("(uint)({}){} << {}", bitsType(sizeOf(kind)), lane, shift));
    shift += 8 * sizeOf(kind);
  }
  return fmt::format("({})", fmt::join(fields, " | "));
}

} // namespace

Packed::Packed(ElemKind kind, int64_t alignedLanes)
    : kind(kind),
      perAccess(
          sizeOf(kind) == 8 ? 1 : largestPowerDividing(alignedLanes, widestAccess / sizeOf(kind))) {
}

int Packed::perWord() const { return std::clamp(4 / sizeOf(kind), 1, perAccess); }

std::string_view Packed::wordType() const { return sizeOf(kind) == 8 ? typeOf(kind) : "uint"; }

Text Packed::lane(int index) const {
  const Text &word = wordOf(index);
  int shift = index % perWord() * 8 * sizeOf(kind);
  Text shifted = shift == 0 ? word : fmt::format("({} >> {})", word, shift);
  switch (kind) {
  case F32:
    return fmt::format("asFloat({})", word);
  case F16:
    return fmt::format("halfToFloat((ushort){})", shifted);
  case BF16:
    return fmt::format("asFloat({} {})", word, shift == 0 ? "<< 16" : "& 0xffff0000u");
  default:
    return fmt::format("(({}){})", typeOf(kind), shifted);
  }
}

void Packed::load(Writer &k, const Text &pointer) {
  int count = perAccess / perWord();
  std::string_view type = accessType(*this);
  Text name =
      k.define(count == 1 ? wordType() : type, "w", fmt::format("*(GLOBAL {} *){}", type, pointer));
  for (int index = 0; index < count; ++index)
    words.push_back(count == 1 ? name : fmt::format("{}.{}", name, "xyzw"[index]));
}

void Packed::pack(const Lanes &lanes) {
  for (size_t first = 0; first < lanes.size(); first += perWord())
    words.push_back(wordFrom(kind, std::span(lanes).subspan(first, perWord())));
}

void Packed::store(Writer &k, const Text &pointer, int access) const {
  size_t count = perAccess / perWord();
  std::string_view type = accessType(*this);
  k.line("*(GLOBAL {} *){} = {}({});", type, pointer,
         count == 1 ? fmt::format("({})", type) : fmt::format("make_{}", type),
         fmt::join(std::span(words).subspan(access * count, count), ", "));
}

Text filledWord(ElemKind kind, double number) {
  if (sizeOf(kind) == 8)
    return literal(kind, number);
  int64_t count = 4 / sizeOf(kind);
  Tensor elements = Tensor::fromValues({kind, {count}}, std::vector<double>(count, number));
  uint32_t word = 0;
  std::memcpy(&word, elements.data(), sizeof word);
  return fmt::format("{:#x}u", word);
}

Text pointerTo(Writer &k, size_t argument, ElemKind kind, const Text &index) {
  return fmt::format("((GLOBAL {} *){} + ({}))", bitsType(byteSize(kind)), k.argument(argument),
                     index);
}

Text loadElement(Writer &k, size_t argument, ElemKind kind, const Text &index) {
  Packed element(kind, 1);
  element.load(k, pointerTo(k, argument, kind, index));
  return k.define(typeOf(kind), "v", element.lane(0));
}

void storeElement(Writer &k, size_t argument, ElemKind kind, const Text &index, const Text &value) {
  Packed element(kind, 1);
  element.pack({value});
  element.store(k, pointerTo(k, argument, kind, index));
}

std::string_view bitsType(int64_t bytes) {
  constexpr std::array names = {"uchar", "ushort", "uint", "uint2", "uint4"};
  return names.at(std::countr_zero(static_cast<uint64_t>(bytes)));
}

int largestPowerDividing(int64_t count, int64_t most) {
  return static_cast<int>(std::gcd(count, std::bit_floor(static_cast<uint64_t>(most))));
}

} // namespace ingot::gpu
