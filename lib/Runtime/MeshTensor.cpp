#include "Runtime/MeshTensor.h"

#include "Runtime/Combine.h"
#include "Support/Arithmetic.h"
#include "Tensor/Indexing.h"
#include "Tensor/Kinds.h"

#include <algorithm>
#include <array>
#include <set>

namespace ingot {
namespace {

/// The last axis along which the part is shorter than the whole, or else the first.
size_t lastCutAxis(const Shape &part, const Shape &whole) {
  size_t last = 0;
  for (size_t axis = 0; axis < part.size(); ++axis)
    if (part[axis] != whole[axis])
      last = axis;
  return last;
}

Tensor viewOf(const Tensor &whole, int64_t offset, const Type &type) {
  if (type == whole.type())
    return whole;
  auto owner = std::make_shared<Tensor>(whole);
  return {type, owner->data() + offset * byteSize(type.kind()), owner};
}

} // namespace

MeshTensor::MeshTensor(const Port &global, const Mesh &mesh, const MeshLayouts &layouts,
                       Mesh::Stretch devices) {
  MeshLayout layout = mesh.layoutOf(global, layouts);
  const Shape &shape = global.type.shape();
  Index origin = shape;
  Shape extents(shape.size());
  std::vector<Index> corners;
  std::set<Index> seenTerms;
  std::map<Index, Index> firstTerms;
  int64_t covered = 0;
  for (int64_t device = devices.first; device < devices.first + devices.count; ++device) {
    Index corner;
    Shape lengths;
    for (size_t axis = 0; auto [first, count] : mesh.partOf(shape, layout, device)) {
      corner.push_back(first);
      lengths.push_back(count);
      origin[axis] = std::min(origin[axis], first);
      extents[axis] = std::max(extents[axis], first + count);
      ++axis;
    }
    Index term = corners.emplace_back(corner);
    for (size_t axis = 0; axis < layout.size(); ++axis)
      if (layout[axis].kind == Spread::Kind::Terms)
        term.push_back(mesh.positionOf(device, axis));
    Part &part = parts_.emplace_back(Part{global.type.withShape(lengths)});
    part.repeats = !seenTerms.insert(term).second;
    auto [place, isFirst] = firstTerms.try_emplace(corner, term);
    part.adds = place->second != term;
    covered += isFirst ? part.type.size() : 0;
  }
  std::ranges::transform(extents, origin, extents.begin(), std::minus());
  type_ = global.type.withShape(extents);
  if (covered != type_.size())
    fail(ErrorCode::InvalidArgument, "the parts of {} on devices {} to {} make up no box",
         quote(global.name), devices.first, devices.first + devices.count - 1);

  Index strides = stridesOf(extents);
  for (size_t index = 0; Part & part : parts_) {
    const Shape &lengths = part.type.shape();
    part.offset = dot(corners[index++], strides) - dot(origin, strides);
    part.isContiguous = product(std::span(lengths).first(lastCutAxis(lengths, extents))) == 1;
  }
}

void MeshTensor::forEachRow(const Part &part,
                            FunctionRef<void(int64_t, int64_t, int64_t)> visit) const {
  const Shape &lengths = part.type.shape();
  size_t outerAxes = lastCutAxis(lengths, type_.shape());
  int64_t width = byteSize(type_.kind());
  int64_t rowBytes = product(std::span(lengths).subspan(outerAxes)) * width;
  Index strides = stridesOf(type_.shape());
  strides.resize(outerAxes);
  int64_t row = 0;
  forEachIndex({lengths.begin(), lengths.begin() + outerAxes}, [&](const Index &index) {
    visit((part.offset + dot(index, strides)) * width, row++ * rowBytes, rowBytes);
  });
}

Tensor MeshTensor::partOf(const Tensor &portion, size_t device) const {
  const Part &part = parts_[device];
  if (part.isContiguous && !part.adds)
    return viewOf(portion, part.offset, part.type);
  Tensor copy(part.type);
  if (!part.adds)
    forEachRow(part, [&](int64_t inPortion, int64_t inPart, int64_t bytes) {
      std::copy_n(portion.data() + inPortion, bytes, copy.data() + inPart);
    });
  return copy;
}

Tensor MeshTensor::placeFor(const Tensor &portion, size_t device) const {
  const Part &part = parts_[device];
  return part.isContiguous && !part.adds && !part.repeats ? viewOf(portion, part.offset, part.type)
                                                          : Tensor(part.type);
}

void MeshTensor::join(Tensor &portion, FunctionRef<Tensor(size_t)> partOf) const {
  for (size_t device = 0; device < parts_.size(); ++device) {
    const Part &part = parts_[device];
    if (part.repeats)
      continue;
    Tensor held = partOf(device);
    forEachRow(part, [&](int64_t inPortion, int64_t inPart, int64_t bytes) {
      std::byte *to = portion.data() + inPortion;
      const std::byte *from = held.data() + inPart;
      if (part.adds)
        combine(Transfer::Combiner::Sum, type_.kind(), bytes / byteSize(type_.kind()),
                std::array<const std::byte *, 2>{to, from}, std::array{to});
      else if (from != to)
        std::copy_n(from, bytes, to);
    });
  }
}

} // namespace ingot
