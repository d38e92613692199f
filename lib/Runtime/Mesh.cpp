#include "Runtime/Mesh.h"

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

} // namespace ingot
