#include "GPU/Formula.h"

#include <glog/logging.h>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace ingot::gpu {
namespace {

using enum ElemKind;

/// Beside this float there is no fraction, so adding it rounds, and faster than a conversion does.
constexpr double shifter = 0x1.8p23;

std::optional<int64_t> asNumber(const Text &text) {
  int64_t number = 0;
  auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number)
                                                                  : std::nullopt;
}

/// round(value) + offset, exactly below 2^22, and in the right order beyond.
Text roundAndAdd(const Text &value, double offset) {
  return fmt::format("({} + {} - {})", value, literal(F32, shifter),
                     literal(F32, shifter - offset));
}

/// Up to four bytes, each the saturated round(value) + offset.
Text quantizeToWord(std::span<const Text> values, double offset) {
  Lanes four(4, "0.0f");
  std::ranges::transform(values, four.begin(), [&](const Text &value) {
    return offset == 0 ? value : roundAndAdd(value, offset);
  });
  return fmt::format("packRoundedBytes({})", fmt::join(four, ", "));
}

} // namespace

Text Positions::at(const Affine &affine, int lane) const {
  int64_t offset = affine.offset + (lane == 0 ? 0 : lane * affine.strides[axis]);
  std::vector<Text> terms;
  for (size_t index = 0; index < coordinates.size(); ++index) {
    int64_t stride = affine.strides[index];
    if (std::optional<int64_t> number = asNumber(coordinates[index]))
      offset += *number * stride;
    else if (stride == 1)
      terms.push_back(coordinates[index]);
    else if (stride != 0)
      terms.push_back(fmt::format("{} * {}", coordinates[index], stride));
  }
  if (offset != 0 || terms.empty())
    terms.push_back(fmt::to_string(offset));
  return fmt::to_string(fmt::join(terms, " + "));
}

int Positions::alignedLanes(const Affine &address) const {
  if (lanes == 1 || address.strides[axis] != 1)
    return 1;
  int aligned = largestPowerDividing(address.offset, lanes);
  for (size_t index = 0; index < coordinates.size(); ++index)
    if (index != axis)
      aligned = largestPowerDividing(
          address.strides[index] * asNumber(coordinates[index]).value_or(1), aligned);
  return aligned;
}

bool Positions::agreeOn(const std::vector<Bound> &bounds) const {
  return lanes == 1 || std::ranges::all_of(bounds, [&](const Bound &bound) {
           return bound.position.strides[axis] == 0 ||
                  (alignedLanes(bound.position) == lanes && bound.extent % lanes == 0);
         });
}

Text Positions::holds(const std::vector<Bound> &bounds, int lane) const {
  Text all;
  for (const Bound &bound : bounds) {
    Text position = at(bound.position, lane);
    if (std::optional<int64_t> number = asNumber(position); !number)
      all = both(all, fmt::format("(UnsignedIndex)({}) < {}", position, bound.extent));
    else if (*number < 0 || *number >= bound.extent)
      return "0";
  }
  return all;
}

std::vector<Text> unflatten(Writer &k, const Text &flat, std::span<const int64_t> extents) {
  std::vector<Text> coordinates(extents.size(), "0");
  auto outermost = static_cast<size_t>(
      std::ranges::find_if(extents, [](int64_t extent) { return extent > 1; }) - extents.begin());
  if (outermost == extents.size() || flat == "0")
    return coordinates;
  Text rest = k.define("UnsignedIndex", "rest", flat);
  for (size_t axis = extents.size() - 1; axis > outermost; --axis) {
    if (extents[axis] <= 1)
      continue;
    coordinates[axis] = k.define("Index", "i", fmt::format("{} % {}", rest, extents[axis]));
    rest = k.define("UnsignedIndex", "rest", fmt::format("{} / {}", rest, extents[axis]));
  }
  coordinates[outermost] = k.define("Index", "i", rest);
  return coordinates;
}

Formula::Formula(Writer &k, const Expression &expression, Positions positions)
    : k_(k), expression_(expression), positions_(std::move(positions)) {}

int Formula::lanesPerAccess(const Term::Load &load, ElemKind kind) const {
  return Packed(kind, positions_.agreeOn(load.bounds) ? positions_.alignedLanes(load.address) : 1)
      .perAccess;
}

std::vector<Text> Formula::addressesOf(size_t term) const {
  const auto &load = std::get<Term::Load>(expression_[term].form);
  bool agree = positions_.agreeOn(load.bounds);
  bool isUniform = positions_.lanes == 1 || (agree && load.address.strides[positions_.axis] == 0);
  int step = isUniform ? positions_.lanes : lanesPerAccess(load, expression_[term].kind);
  std::vector<Text> addresses;
  for (int lane = 0; lane < positions_.lanes; lane += step) {
    // Where a bound fails, it reads the start of the buffer, which takes no branch.
    Text isInside = positions_.holds(load.bounds, agree ? 0 : lane);
    Text address = positions_.at(load.address, lane);
    addresses.push_back(isInside.empty() ? address : fmt::format("{} ? {} : 0", isInside, address));
  }
  return addresses;
}

Packed Formula::fetch(size_t term) {
  if (auto known = fetched_.find(term); known != fetched_.end())
    return known->second;
  const auto &load = std::get<Term::Load>(expression_[term].form);
  ElemKind kind = expression_[term].kind;
  Packed packed(kind, lanesPerAccess(load, kind));
  for (const Text &address : addressesOf(term))
    packed.load(k_, pointerTo(k_, load.argument, kind, address));
  fetched_.emplace(term, packed);
  return packed;
}

void Formula::loadEarly(FunctionRef<bool(const Term::Load &)> isChosen) {
  startEvaluation({});
  for (size_t term = 0; term < expression_.size(); ++term)
    if (const auto *load = std::get_if<Term::Load>(&expression_[term].form))
      if (isChosen(*load))
        loaded_.emplace(term, fetch(term));
}

void Formula::shareLoads(const Formula &other) {
  CHECK_EQ(expression_.size(), other.expression_.size());
  for (const auto &[term, packed] : other.loaded_) {
    const auto &load = std::get<Term::Load>(expression_[term].form);
    if (addressesOf(term) == other.addressesOf(term) &&
        lanesPerAccess(load, packed.kind) == packed.perAccess)
      loaded_.emplace(term, packed);
  }
}

std::optional<Packed> Formula::bitsOf(size_t term) {
  const auto &[kind, form] = expression_[term];
  if (std::holds_alternative<Term::Load>(form))
    return fetch(term);
  if (const auto *cast = applying(Opcode::Cast, term))
    return expression_[cast->operands[0]].kind == kind ? bitsOf(cast->operands[0]) : std::nullopt;
  const auto *guard = std::get_if<Term::Guard>(&form);
  if (!guard || !positions_.agreeOn(guard->bounds))
    return std::nullopt;
  std::optional<Packed> bits = bitsOf(guard->operand);
  if (Text condition = positions_.holds(guard->bounds); bits && !condition.empty()) {
    Text isInside = k_.define("bool", "isInside", condition);
    Text fill = filledWord(kind, guard->fill);
    for (Text &word : bits->words)
      word = k_.define(bits->wordType(), "w", fmt::format("{} ? {} : {}", isInside, word, fill));
  }
  return bits;
}

const Term::Apply *Formula::applying(Opcode opcode, size_t term) const {
  const auto *apply = std::get_if<Term::Apply>(&expression_[term].form);
  return apply && apply->opcode == opcode ? apply : nullptr;
}

std::optional<double> Formula::smallLiteral(size_t term) const {
  const auto *number = std::get_if<Term::Literal>(&expression_[term].form);
  if (number && number->value == std::trunc(number->value) && std::abs(number->value) <= 256)
    return number->value;
  return std::nullopt;
}

std::optional<Formula::Rounding> Formula::asQuantization(size_t term) const {
  const auto *cast = applying(Opcode::Cast, term);
  if (!cast || expression_[term].kind != U8 || expression_[cast->operands[0]].kind != F32)
    return std::nullopt;
  const auto *sum = applying(Opcode::Add, cast->operands[0]);
  const auto *round = applying(Opcode::Round, (sum ? sum : cast)->operands[0]);
  std::optional<double> offset = sum ? smallLiteral(sum->operands[1]) : 0;
  if (!round || !offset)
    return std::nullopt;
  // Saturation does a ReLU's work.
  const auto *relu = applying(Opcode::Max, round->operands[0]);
  bool skipsRelu = relu && offset == 0 && smallLiteral(relu->operands[1]) == 0;
  return Rounding{(skipsRelu ? relu : round)->operands[0], *offset};
}

Lanes Formula::defineLanes(ElemKind kind, FunctionRef<Text(int)> formula) {
  Lanes lanes;
  std::map<Text, Text> names;
  for (int lane = 0; lane < positions_.lanes; ++lane) {
    auto [entry, isNew] = names.try_emplace(formula(lane));
    if (isNew)
      entry->second = k_.define(typeOf(kind), "v", entry->first);
    lanes.push_back(entry->second);
  }
  return lanes;
}

// A byte in the low bits of 2^23 needs no conversion, which is slow.
std::optional<Lanes> Formula::bytesAsFloats(size_t term, double zeroPoint) {
  const auto *cast = applying(Opcode::Cast, term);
  if (!cast || expression_[term].kind != F32 || expression_[cast->operands[0]].kind != U8)
    return std::nullopt;
  if (std::optional<Rounding> rounding = asQuantization(cast->operands[0])) {
    const Lanes &values = valueOf(rounding->term);
    return defineLanes(F32, [&](int lane) {
      return roundAndAdd(fmt::format("fminf(fmaxf({}, {}), {})", values[lane],
                                     literal(F32, -rounding->offset),
                                     literal(F32, 255 - rounding->offset)),
                         rounding->offset - zeroPoint);
    });
  }
  std::optional<Packed> bytes = bitsOf(cast->operands[0]);
  if (!bytes)
    return std::nullopt;
  return defineLanes(F32, [&](int lane) {
    return fmt::format("byteAsFloat({}, {}) - {}", bytes->wordOf(lane), lane % bytes->perWord(),
                       literal(F32, 0x1p23 + zeroPoint));
  });
}

Lanes Formula::apply(size_t term) {
  ElemKind kind = expression_[term].kind;
  const auto &apply = std::get<Term::Apply>(expression_[term].form);
  std::optional<double> zeroPoint =
      apply.opcode == Opcode::Sub ? smallLiteral(apply.operands[1]) : std::nullopt;
  if (auto floats = bytesAsFloats(zeroPoint ? apply.operands[0] : term, zeroPoint.value_or(0)))
    return *floats;
  if (std::optional<Rounding> rounding = asQuantization(term)) {
    std::span<const Text> values = valueOf(rounding->term);
    return defineLanes(kind, [&](int lane) {
      return "(uchar)" + quantizeToWord(values.subspan(lane, 1), rounding->offset);
    });
  }

  ElemKind from = expression_[apply.operands[0]].kind;
  const Lanes &a = valueOf(apply.operands.front());
  const Lanes &b = valueOf(apply.operands.back());
  if (apply.opcode == Opcode::Select) {
    const Lanes &chosen = valueOf(apply.operands[1]);
    return defineLanes(kind, [&](int lane) {
      return fmt::format("{} ? {} : {}", a[lane], chosen[lane], b[lane]);
    });
  }
  return defineLanes(kind, [&](int lane) {
    return apply.opcode == Opcode::Cast ? convertValue(a[lane], from, kind)
                                        : applyOpcode(apply.opcode, from, a[lane], b[lane]);
  });
}

Lanes Formula::compute(size_t term) {
  ElemKind kind = expression_[term].kind;
  const auto &form = expression_[term].form;
  if (std::optional<Packed> bits = bitsOf(term))
    return defineLanes(kind, [&](int lane) { return bits->lane(lane); });
  if (const auto *number = std::get_if<Term::Literal>(&form))
    return Lanes(positions_.lanes, literal(kind, number->value));
  if (isAccumulator(expression_[term])) {
    auto earlier = std::ranges::count_if(std::span(expression_).first(term), isAccumulator);
    return defineLanes(
        kind, [&](int lane) { return accumulator_.at(earlier * positions_.lanes + lane); });
  }
  const auto *guard = std::get_if<Term::Guard>(&form);
  if (!guard)
    return apply(term);
  const Lanes &values = valueOf(guard->operand);
  return defineLanes(kind, [&](int lane) {
    Text isInside = positions_.holds(guard->bounds, positions_.agreeOn(guard->bounds) ? 0 : lane);
    return isInside.empty()
               ? values[lane]
               : fmt::format("{} ? {} : {}", isInside, values[lane], literal(kind, guard->fill));
  });
}

const Lanes &Formula::valueOf(size_t term) {
  if (!values_.contains(term))
    values_.emplace(term, compute(term));
  return values_.at(term);
}

void Formula::startEvaluation(const Lanes &accumulator) {
  accumulator_ = accumulator;
  fetched_ = loaded_;
  values_.clear();
}

Lanes Formula::evaluate(const Lanes &accumulator) {
  startEvaluation(accumulator);
  return valueOf(expression_.size() - 1);
}

Packed Formula::packResult(int alignedLanes) {
  size_t last = expression_.size() - 1;
  Packed result(expression_[last].kind, alignedLanes);
  int perWord = result.perWord();
  if (std::optional<Rounding> rounding = asQuantization(last)) {
    std::span<const Text> values = valueOf(rounding->term);
    for (int first = 0; first < positions_.lanes; first += perWord)
      result.words.push_back(quantizeToWord(values.subspan(first, perWord), rounding->offset));
  } else if (std::optional<Packed> bits = bitsOf(last); bits && bits->perWord() == perWord) {
    for (int first = 0; first < positions_.lanes; first += perWord)
      result.words.push_back(bits->wordOf(first));
  } else {
    // Packing rounds by itself.
    const auto *cast = applying(Opcode::Cast, last);
    bool narrows = cast && isHalf(result.kind) && expression_[cast->operands[0]].kind == F32;
    result.pack(valueOf(narrows ? cast->operands[0] : last));
  }
  return result;
}

void Formula::store(const LoopNest &nest, const Lanes &accumulator, const Text &condition) {
  startEvaluation(accumulator);
  Affine address = resultAddressOf(nest);
  Packed result = packResult(positions_.alignedLanes(address));
  k_.when(condition, [&] {
    for (int lane = 0; lane < positions_.lanes; lane += result.perAccess)
      result.store(k_,
                   pointerTo(k_, nest.resultArgument, result.kind, positions_.at(address, lane)),
                   lane / result.perAccess);
  });
}

Affine resultAddressOf(const LoopNest &nest) {
  if (nest.resultAddress)
    return *nest.resultAddress;
  auto parallel = std::span(nest.extents).first(nest.parallelRank);
  Affine address{0, stridesOf({parallel.begin(), parallel.end()})};
  address.strides.resize(nest.extents.size());
  return address;
}

} // namespace ingot::gpu
