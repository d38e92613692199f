#include "Runtime/Combine.h"

#include "Tensor/Elements.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace ingot {
namespace {

/// Integers wrap.
template <typename Number>
auto forArithmetic(Number number) {
  if constexpr (std::is_integral_v<Number>)
    return static_cast<uint64_t>(number);
  else
    return number;
}

template <typename Element, typename Operation>
void combineWith(Operation operation, int64_t count, std::span<const std::byte *const> sources,
                 std::span<std::byte *const> targets) {
  using Number = std::conditional_t<std::is_class_v<Element>, float, Element>;
  constexpr int64_t chunk = 1024;
  std::array<Number, chunk> totals;
  for (int64_t first = 0; first < count; first += chunk) {
    int64_t length = std::min(chunk, count - first);
    auto from = [&](size_t source) {
      return reinterpret_cast<const Element *>(sources[source]) + first;
    };
    std::transform(from(0), from(0) + length, totals.begin(),
                   [](Element element) { return convert<Number>(element); });
    for (size_t source = 1; source < sources.size(); ++source)
      std::transform(from(source), from(source) + length, totals.begin(), totals.begin(),
                     [&](Element element, Number total) {
                       return static_cast<Number>(operation(total, convert<Number>(element)));
                     });
    for (std::byte *target : targets)
      std::transform(totals.begin(), totals.begin() + length,
                     reinterpret_cast<Element *>(target) + first,
                     [](Number total) { return convert<Element>(total); });
  }
}

} // namespace

void combine(Transfer::Combiner combiner, ElemKind kind, int64_t count,
             std::span<const std::byte *const> sources, std::span<std::byte *const> targets) {
  visitKind(kind, [&]<typename Element>(Element) {
    auto with = [&](auto operation) { combineWith<Element>(operation, count, sources, targets); };
    switch (combiner) {
    case Transfer::Combiner::Sum:
      return with([](auto a, auto b) { return forArithmetic(a) + forArithmetic(b); });
    case Transfer::Combiner::Product:
      return with([](auto a, auto b) { return forArithmetic(a) * forArithmetic(b); });
    case Transfer::Combiner::Max:
      return with([](auto a, auto b) { return a < b || std::isnan(b) ? b : a; });
    case Transfer::Combiner::Min:
      return with([](auto a, auto b) { return b < a || std::isnan(b) ? b : a; });
    }
  });
}

} // namespace ingot
