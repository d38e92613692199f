#include "Runtime/Mesh.h"

#include "Support/Arithmetic.h"
#include "Tensor/Kinds.h"

#include <algorithm>
#include <numeric>

namespace ingot {
namespace {

/// How far apart the numbers of two neighbours on `axis` are.
int64_t strideOf(const Mesh &mesh, size_t axis) {
  int64_t stride = 1;
  for (size_t later = axis + 1; later < mesh.axes.size(); ++later)
    stride *= mesh.axes[later].size();
  return stride;
}

} // namespace

void Mesh::check() const {
  constexpr int64_t mostShares = int64_t{1} << 31; // The product of two must fit.
  int64_t devices = 1;
  for (const Axis &axis : axes) {
    if (axis.shares.empty() || std::ranges::min(axis.shares) <= 0 ||
        std::accumulate(axis.shares.begin(), axis.shares.end(), int64_t{0}, checkedAdd) >
            mostShares)
      fail(ErrorCode::InvalidArgument,
           "the mesh's axis {} needs positive shares that sum to at most {}, not {}",
           quote(axis.name), mostShares, toString(axis.shares));
    devices = checkedMultiply(devices, axis.size());
  }
}

int64_t Mesh::devices() const { return axes.empty() ? 1 : axes[0].size() * strideOf(*this, 0); }

int64_t Mesh::positionOf(int64_t device, size_t axis) const {
  return device / strideOf(*this, axis) % axes[axis].size();
}

std::vector<int64_t> Mesh::lineThrough(int64_t device, size_t axis) const {
  int64_t stride = strideOf(*this, axis);
  std::vector<int64_t> line(axes[axis].size());
  for (int64_t next = device - positionOf(device, axis) * stride; int64_t &member : line) {
    member = next;
    next += stride;
  }
  return line;
}

Mesh::Stretch Mesh::stretchOf(int64_t extent, size_t axis, int64_t position) const {
  const std::vector<int64_t> &shares = axes[axis].shares;
  int64_t total = std::reduce(shares.begin(), shares.end());
  auto boundary = [&](int64_t end) {
    int64_t before = std::reduce(shares.begin(), shares.begin() + end);
    return extent / total * before + (extent % total * before + total - 1) / total;
  };
  return {boundary(position), boundary(position + 1) - boundary(position)};
}

MeshLayout Mesh::layoutOf(const Port &port, const MeshLayouts &layouts) const {
  auto listed = layouts.find(port.name);
  if (listed == layouts.end())
    return MeshLayout(axes.size());
  MeshLayout layout = listed->second;
  auto refuse = [&](const std::string &problem) {
    fail(ErrorCode::InvalidArgument, "the layout of {}, which is {}, {}", quote(port.name),
         port.type, problem);
  };
  if (layout.size() != axes.size())
    refuse(fmt::format("is for {} axes, and the mesh has {}", layout.size(), axes.size()));
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    Spread spread = layout[axis];
    if (spread.kind == Spread::Kind::Terms && !isFloat(port.type.kind()) &&
        !isInteger(port.type.kind()))
      refuse("has terms, which must be real numbers");
    if (spread.kind != Spread::Kind::Split)
      continue;
    if (spread.axis >= port.type.rank())
      refuse(fmt::format("splits axis {}", spread.axis));
    if (std::ranges::count(layout, spread) > 1)
      refuse(fmt::format("splits axis {} twice", spread.axis));
    for (int64_t position = 0; position < axes[axis].size(); ++position)
      if (stretchOf(port.type.shape()[spread.axis], axis, position).count == 0)
        refuse(fmt::format("leaves nothing for position {} on the mesh's axis {}", position,
                           quote(axes[axis].name)));
  }
  for (size_t axis = 0; axis < axes.size(); ++axis)
    if (axes[axis].size() == 1)
      layout[axis] = {};
  return layout;
}

std::vector<Mesh::Stretch> Mesh::partOf(const Shape &shape, const MeshLayout &layout,
                                        int64_t device) const {
  std::vector<Stretch> part;
  for (int64_t extent : shape)
    part.push_back({0, extent});
  for (size_t axis = 0; axis < axes.size(); ++axis)
    if (Spread spread = layout[axis]; spread.kind == Spread::Kind::Split)
      part[spread.axis] = stretchOf(shape[spread.axis], axis, positionOf(device, axis));
  return part;
}

} // namespace ingot
