#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ingot::cpu {

/// Deals words out to chains of `chainWords`, so that few chains are overloaded. `loads` is
/// [words][lanes], and a chain is overloaded where its words' loads add up to more than `limit`.
/// Returns the words, chain by chain.
std::vector<int32_t> orderWords(std::span<const int16_t> loads, int64_t lanes, int64_t chainWords,
                                int16_t limit);

} // namespace ingot::cpu
