// Work on the bytes of tensors, cut so that threads share even a single large one.
#pragma once

#include "Support/Hash.h"
#include "ingot/Tensor.h"

namespace ingot {

/// A huge page: one thread faults it in, and it is still in the cache for a second pass.
constexpr int64_t pieceBytes = 2 << 20;

/// In order. They are the tensors' own memory, as a copy of a Tensor is.
std::vector<std::span<std::byte>> piecesOf(std::span<const Tensor> tensors);

/// For each of `contents`, a hash of its pieces' hashes. It is for comparing, and no format holds
/// it.
std::vector<Digest> digestsOf(std::span<const std::string_view> contents);

} // namespace ingot
