#include "Bundle/Weights.h"

#include "Support/Arithmetic.h"
#include "Tensor/Elements.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace ingot::bundle {

static_assert(sizeof(BundleStamp) <= alignment);

int64_t append(int64_t &size, int64_t bytes) {
  return std::exchange(size, checkedAdd(size, roundUp(std::max<int64_t>(bytes, 1), alignment)));
}

std::vector<BundleManifest::Constant> Weights::place(std::span<const Tensor> constants) {
  std::vector<BundleManifest::Constant> places;
  for (const Tensor &constant : constants) {
    Digest digest = digestOf(bytesOf(constant));
    auto [known, isNew] = placed_.try_emplace(digest);
    if (isNew)
      known->second = {append(end_, constant.type().bytes()), constant};
    places.push_back({known->second.first, digest.hex()});
  }
  return places;
}

std::string Weights::content(const BundleStamp &stamp) const {
  std::string file(bytes(), '\0');
  for (int64_t offset : {int64_t{0}, end_})
    std::memcpy(&file[offset], &stamp, sizeof stamp);
  for (const auto &[digest, place] : placed_)
    std::ranges::copy(bytesOf(place.second), &file[place.first]);
  return file;
}

} // namespace ingot::bundle
