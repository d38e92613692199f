#include "Tensor/Pieces.h"

#include "Support/Arithmetic.h"
#include "Support/AsText.h"
#include "Support/ThreadPool.h"

#include <algorithm>

namespace ingot {

std::vector<std::span<std::byte>> piecesOf(std::span<const Tensor> tensors) {
  std::vector<std::span<std::byte>> pieces;
  for (Tensor tensor : tensors)
    for (int64_t done = 0; done < tensor.type().bytes(); done += pieceBytes)
      pieces.emplace_back(tensor.data() + done, std::min(pieceBytes, tensor.type().bytes() - done));
  return pieces;
}

std::vector<Digest> digestsOf(std::span<const std::string_view> contents) {
  std::vector<std::string_view> pieces;
  for (std::string_view content : contents)
    for (size_t done = 0; done < content.size(); done += pieceBytes)
      pieces.push_back(content.substr(done, pieceBytes));
  std::vector<Digest> ofPieces(pieces.size());
  parallelFor(std::ssize(pieces),
              [&](int64_t index) { ofPieces[index] = digestOf(pieces[index]); });
  std::vector<Digest> digests;
  for (std::span rest(ofPieces); std::string_view content : contents) {
    size_t count = ceilDiv(std::ssize(content), pieceBytes);
    digests.push_back(digestOf(asText(rest.first(count))));
    rest = rest.subspan(count);
  }
  return digests;
}

} // namespace ingot
