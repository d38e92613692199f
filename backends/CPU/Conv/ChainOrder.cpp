#include "CPU/Conv/ChainOrder.h"

#include <algorithm>
#include <numeric>

namespace ingot::cpu {
namespace {

/// These bound the time to compile. More tries find little.
constexpr int64_t triesPerWord = 32;
constexpr int64_t triesAtOnce = 64;
/// However slight its overload, a lane costs an outlier.
constexpr int16_t penaltyPerLane = 16;

/// A local search, which exchanges words between an overloaded chain and others.
class Search {
public:
  Search(std::span<const int16_t> loads, int64_t lanes, int64_t chainWords, int16_t limit)
      : loads_(loads), lanes_(lanes), order_(loads.size() / lanes) {
    std::iota(order_.begin(), order_.end(), 0);
    for (std::span rest(order_); !rest.empty(); rest = rest.subspan(chains_.back().words.size())) {
      Chain chain{.words = rest.first(std::min<size_t>(chainWords, rest.size())),
                  .overloads = std::vector(lanes, static_cast<int16_t>(-limit))};
      for (int32_t word : chain.words)
        std::transform(chain.overloads.begin(), chain.overloads.end(), loadsOf(word),
                       chain.overloads.begin(), std::plus());
      chain.penalty = penaltyAfter(chain, 0, 0);
      chains_.push_back(std::move(chain));
    }
  }

  std::vector<int32_t> run() && {
    int64_t mostTries = triesPerWord * std::ssize(order_);
    for (size_t round = 0; tries_ < mostTries && std::ranges::any_of(chains_, &Chain::isOverloaded);
         ++round)
      for (Chain &chain : chains_)
        if (chain.isOverloaded())
          relieve(chain, round);
    return std::move(order_);
  }

private:
  struct Chain {
    std::span<int32_t> words;
    /// For each lane, the load less the limit.
    std::vector<int16_t> overloads;
    int penalty = 0;

    bool isOverloaded() const { return penalty > 0; }
  };

  const int16_t *loadsOf(int32_t word) const { return &loads_[word * lanes_]; }

  int penaltyAfter(const Chain &chain, int32_t leaving, int32_t coming) const {
    const int16_t *less = loadsOf(leaving);
    const int16_t *more = loadsOf(coming);
    uint16_t penalty = 0;
    for (int64_t lane = 0; lane < lanes_; ++lane) {
      auto overload = static_cast<int16_t>(chain.overloads[lane] - less[lane] + more[lane]);
      penalty += overload > 0 ? overload + penaltyPerLane : 0;
    }
    return penalty;
  }

  void reload(Chain &chain, int32_t leaving, int32_t coming) const {
    chain.penalty = penaltyAfter(chain, leaving, coming);
    const int16_t *less = loadsOf(leaving);
    const int16_t *more = loadsOf(coming);
    for (int64_t lane = 0; lane < lanes_; ++lane)
      chain.overloads[lane] = static_cast<int16_t>(chain.overloads[lane] - less[lane] + more[lane]);
  }

  /// Offers the word that weighs most on the worst lane, or in every other round each in turn.
  void relieve(Chain &chain, size_t round) {
    int64_t worstLane = std::ranges::max_element(chain.overloads) - chain.overloads.begin();
    auto burden = [&](int32_t word) { return loadsOf(word)[worstLane]; };
    int32_t &offer = round % 2 == 0 ? *std::ranges::max_element(chain.words, {}, burden)
                                    : chain.words[round / 2 % chain.words.size()];
    for (int64_t end = tries_ + triesAtOnce; tries_ < end;) {
      Chain &other = chains_[++lastPartner_ % chains_.size()];
      for (int32_t &word : other.words) {
        ++tries_;
        if (&other != &chain && burden(word) < burden(offer) &&
            exchangeIfBetter(chain, offer, other, word))
          return;
      }
    }
  }

  bool exchangeIfBetter(Chain &a, int32_t &ofA, Chain &b, int32_t &ofB) const {
    int gain = a.penalty - penaltyAfter(a, ofA, ofB);
    if (gain <= 0 || penaltyAfter(b, ofB, ofA) - b.penalty >= gain)
      return false;
    reload(a, ofA, ofB);
    reload(b, ofB, ofA);
    std::swap(ofA, ofB);
    return true;
  }

  std::span<const int16_t> loads_;
  int64_t lanes_;
  std::vector<int32_t> order_;
  std::vector<Chain> chains_;
  int64_t tries_ = 0;
  size_t lastPartner_ = 0;
};

} // namespace

std::vector<int32_t> orderWords(std::span<const int16_t> loads, int64_t lanes, int64_t chainWords,
                                int16_t limit) {
  return Search(loads, lanes, chainWords, limit).run();
}

} // namespace ingot::cpu
