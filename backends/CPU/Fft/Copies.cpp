// Between a tensor and a block's slots. Casts, the scale and the packing all happen here.
#include "CPU/Conversions.h"
#include "CPU/Fft/Block.h"
#include "CPU/Transposition.h"

#include <algorithm>
#include <bit>

namespace ingot::cpu {
namespace {

class Copier {
public:
  Copier(const FftBlock &block, const fft::Side &side)
      : block_(block), k_(block.k), side_(side), loads_(&side == &block.lines.from),
        coordinates_(block.coordinatesOf(k_.task())), lanes_(block.lanes),
        elementBytes_(byteSize(side.kind)) {}

  void emit() {
    int64_t shortest = shortestPiece();
    bool areEven = shortest * side_.pieces() == side_.cuts.back();
    k_.loop(side_.pieces(), [&](Int piece) {
      Int first = areEven ? piece * shortest : block_.index(piece + side_.cutsIndex);
      Int count = areEven ? shortest : block_.index(piece + side_.cutsIndex + 1) - first;
      if (block_.liesAcross(side_))
        copyAcross(first, count);
      else
        copyAlong(first, count);
    });
  }

private:
  int64_t shortestPiece() const {
    int64_t shortest = side_.cuts.back();
    for (size_t cut = 1; cut < side_.cuts.size(); ++cut)
      shortest = std::min(shortest, side_.cuts[cut] - side_.cuts[cut - 1]);
    return shortest;
  }

  /// Row by row, each of which has one position of all the block's lines.
  void copyAcross(Int first, Int count) {
    int64_t width = block_.lines.extents.back();
    int64_t blockLines = block_.sheaves * lanes_;
    Pointer piece = block_.addressOf(side_, coordinates_, first, count);
    auto copyRows = [&](int64_t lines) {
      k_.loop(count, [&](Int position) {
        Pointer row = piece + position * (side_.step * elementBytes_);
        Int slot = slotOf(first + position);
        auto copySheaf = [&](Int sheaf, int lanes) {
          copyVector(row + sheaf * (lanes_ * side_.parts() * elementBytes_),
                     block_.slot(block_.sheaf(sheaf), slot), lanes);
        };
        k_.loop(lines / lanes_, [&](Int sheaf) { copySheaf(sheaf, lanes_); });
        if (lines % lanes_ != 0)
          copySheaf(lines / lanes_, static_cast<int>(lines % lanes_));
      });
    };
    if (width % blockLines == 0 || width < blockLines)
      return copyRows(std::min(width, blockLines));
    k_.when(
        k_.less(width - blockLines, coordinates_.back()), [&] { copyRows(width % blockLines); },
        [&] { copyRows(blockLines); });
  }

  void copyVector(Pointer memory, Pointer slot, int lines) {
    auto parts = static_cast<int>(side_.parts());
    if (!loads_) {
      ComplexVec z = scaled(block_.load(slot));
      Vec numbers = side_.isReal ? z.re : interleaveLanes({z.re, z.im});
      return write(memory, k_.slice(numbers, 0, parts * lines));
    }
    Vec numbers = read(memory, parts * lines);
    auto part = [&](int which) {
      std::vector<int> sources(lanes_);
      for (int lane = 0; lane < lanes_; ++lane)
        sources[lane] = std::min(lane, lines - 1) * parts + which;
      return k_.shuffle(numbers, sources);
    };
    block_.store(slot, {part(0), side_.isReal ? zeros() : part(1)});
  }

  /// Sheaf by sheaf, in tiles that are transposed in registers. Lanes beyond the last line repeat
  /// it, and the last tile of a piece overlaps the one before.
  void copyAlong(Int first, Int count) {
    int64_t width = block_.lines.extents.back();
    int64_t tile = side_.step != side_.parts() ? 1
                                               : std::bit_floor<uint64_t>(std::clamp<int64_t>(
                                                     lanes_ / side_.parts(), 1, shortestPiece()));
    Int lineBytes = (count * side_.growth.back() + side_.strides.back()) * elementBytes_;
    Pointer piece = block_.addressOf(side_, coordinates_, first, count);
    Int lastLine = Int(width - 1) - coordinates_.back();
    k_.loop(k_.min(block_.sheaves, lastLine / lanes_ + 1), [&](Int sheaf) {
      k_.loop(0, count, tile, [&](Int position) {
        if (count.value || count.known % tile != 0)
          position = k_.min(position, count - tile);
        Pointer corner = piece + position * (side_.step * elementBytes_);
        std::vector<Pointer> lines, slots;
        for (int lane = 0; lane < lanes_; ++lane)
          lines.push_back(width % lanes_ == 0
                              ? corner + sheaf * lanes_ * lineBytes + Int(lane) * lineBytes
                              : corner + k_.min(sheaf * lanes_ + lane, lastLine) * lineBytes);
        for (int64_t offset = 0; offset < tile; ++offset)
          slots.push_back(block_.slot(block_.sheaf(sheaf), slotOf(first + position + offset)));
        loads_ ? loadTile(lines, slots) : storeTile(lines, slots);
      });
    });
  }

  void loadTile(std::span<const Pointer> lines, std::span<const Pointer> slots) {
    std::vector<Vec> rows;
    for (Pointer line : lines)
      rows.push_back(read(line, static_cast<int>(std::ssize(slots) * side_.parts())));
    rows = transpose(std::move(rows));
    for (auto part = rows.begin(); Pointer slot : slots)
      block_.store(slot, {*part++, side_.isReal ? zeros() : *part++});
  }

  void storeTile(std::span<const Pointer> lines, std::span<const Pointer> slots) {
    std::vector<Vec> rows;
    for (Pointer slot : slots) {
      ComplexVec z = scaled(block_.load(slot));
      rows.push_back(z.re);
      if (!side_.isReal)
        rows.push_back(z.im);
    }
    for (auto line = lines.begin(); Vec row : transpose(std::move(rows)))
      write(*line++, row);
  }

  Int slotOf(Int position) const {
    return loads_ && !block_.stage.plan.convolves() ? block_.index(position) : position;
  }

  Vec zeros() const { return k_.constant(ElemKind::F32, lanes_, 0); }

  ComplexVec scaled(ComplexVec z) const {
    Vec scale = constantLike(z.re, block_.stage.scale);
    return block_.stage.scale == 1 ? z : ComplexVec{z.re * scale, z.im * scale};
  }

  Vec read(Pointer memory, int elements) const {
    return convertValue(loadElements(memory, side_.kind, elements), ElemKind::F32);
  }

  void write(Pointer memory, Vec numbers) const {
    k_.store(memory, toMemory(k_.cast(numbers, registerKind(side_.kind)), side_.kind));
  }

  const FftBlock &block_;
  Emitter &k_;
  const fft::Side &side_;
  bool loads_;
  std::vector<Int> coordinates_;
  int lanes_;
  int64_t elementBytes_;
};

} // namespace

void loadBlock(const FftBlock &block) { Copier(block, block.lines.from).emit(); }
void storeBlock(const FftBlock &block) { Copier(block, block.lines.to).emit(); }

} // namespace ingot::cpu
