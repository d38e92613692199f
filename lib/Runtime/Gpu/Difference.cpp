#include "Runtime/Gpu/Difference.h"

#include "Support/Arithmetic.h"
#include "Support/ThreadPool.h"
#include "Tensor/Elements.h"

#include <cstring>

namespace ingot::gpu {
namespace {

/// Tensors come to the host in chunks, whose pieces are shared among threads.
constexpr int64_t chunkBytes = 8 << 20;
constexpr int64_t pieceBytes = 64 << 10;

struct Squares {
  double ofDifference = 0;
  double ofExpected = 0;
};

template <typename Element>
Squares sumSquares(const std::byte *actual, const std::byte *expected, int64_t bytes) {
  // A poisoned byte is no bool.
  using Stored = std::conditional_t<std::is_same_v<Element, bool>, uint8_t, Element>;
  Squares sums;
  for (size_t index = 0; index < bytes / sizeof(Stored); ++index) {
    auto got = convert<double>(reinterpret_cast<const Stored *>(actual)[index]);
    auto wanted = convert<double>(reinterpret_cast<const Stored *>(expected)[index]);
    if (std::isfinite(got) && std::isfinite(wanted)) {
      sums.ofDifference += (got - wanted) * (got - wanted);
      sums.ofExpected += wanted * wanted;
    } else if (got != wanted && !(std::isnan(got) && std::isnan(wanted))) {
      sums.ofDifference = std::numeric_limits<double>::infinity();
    }
  }
  return sums;
}

} // namespace

double relativeError(Driver &driver, const Type &type, Address actual, Address expected) {
  int64_t room = std::min(type.bytes(), chunkBytes);
  std::shared_ptr<std::byte> host = driver.allocateOnHost(2 * room);
  std::byte *got = host.get();
  std::byte *wanted = got + room;
  std::unique_ptr<Stream> stream = driver.makeStream();
  auto fetch = [&](int64_t offset) {
    int64_t bytes = std::min(room, type.bytes() - offset);
    stream->download(got, actual + offset, bytes);
    stream->download(wanted, expected + offset, bytes);
    stream->finish();
    return bytes;
  };

  int64_t equalBytes = 0;
  while (equalBytes < type.bytes() && std::memcmp(got, wanted, fetch(equalBytes)) == 0)
    equalBytes += room;
  if (equalBytes >= type.bytes())
    return 0;

  Squares total;
  for (int64_t offset = 0; offset < type.bytes(); offset += room) {
    int64_t bytes = fetch(offset);
    std::vector<Squares> pieces(ceilDiv(bytes, pieceBytes));
    parallelFor(std::ssize(pieces), [&](int64_t piece) {
      int64_t first = piece * pieceBytes;
      pieces[piece] = visitKind(type.kind(), [&]<typename Element>(Element) {
        return sumSquares<Element>(got + first, wanted + first,
                                   std::min(pieceBytes, bytes - first));
      });
    });
    for (const Squares &piece : pieces) {
      total.ofDifference += piece.ofDifference;
      total.ofExpected += piece.ofExpected;
    }
  }
  return total.ofDifference == 0 ? 0 : std::sqrt(total.ofDifference / total.ofExpected);
}

} // namespace ingot::gpu
