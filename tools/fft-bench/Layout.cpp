#include "FftBench/Layout.h"

#include "Runtime/MpiJob.h"
#include "Support/Errors.h"

#include <fmt/format.h>
#include <glog/logging.h>

#include <algorithm>
#include <array>

namespace ingot {
namespace {

std::string usualLayout(const Mesh &mesh) {
  constexpr std::array split = {"nx", "ny", "batch"};
  if (mesh.axes.size() > split.size())
    fail(ErrorCode::InvalidArgument, "a mesh of {} axes needs a --layout", mesh.axes.size());
  std::string text;
  for (size_t axis = 0; axis < mesh.axes.size(); ++axis)
    text += fmt::format("{}:{},", split[axis], mesh.axes[axis].name);
  return text;
}

/// Gives `meshAxis` the first free one of `dimensions` from the spatial axis `from`, in a circle.
void splitNext(NamedLayout &layout, size_t meshAxis, const DimensionNames &dimensions, size_t from,
               size_t step) {
  for (size_t turn = 1; turn <= 3; ++turn)
    if (layout.meshAxes.emplace(dimensions[(from - 1 + turn * step) % 3 + 1], meshAxis).second)
      return;
}

void complete(NamedLayout &layout, const Mesh &mesh) {
  MeshLayout field = layout.layoutOf("field", fieldDimensions, mesh);
  MeshLayout spectrum = layout.layoutOf("spectrum", spectrumDimensions, mesh);
  for (size_t axis = 0; axis < mesh.axes.size(); ++axis) {
    bool splitsField = field[axis].kind == Spread::Kind::Split;
    bool splitsSpectrum = spectrum[axis].kind == Spread::Kind::Split;
    if (splitsField && !splitsSpectrum)
      splitNext(layout, axis, spectrumDimensions, field[axis].axis, 1);
    else if (splitsSpectrum && !splitsField)
      splitNext(layout, axis, fieldDimensions, spectrum[axis].axis, 2);
    else
      LOG_IF(WARNING, !splitsField && mesh.axes[axis].size() > 1 && mpi::rank() == 0)
          << "the layout does not use the mesh axis " << quote(mesh.axes[axis].name)
          << ", so its devices all do the same work";
  }
}

} // namespace

void layOut(Problem &problem, const Mesh &mesh, const std::optional<std::string> &layout) {
  NamedLayout named(layout ? *layout : usualLayout(mesh), mesh, allDimensions);
  complete(named, mesh);

  std::vector<std::string> sizes, splits;
  sizes.reserve(mesh.axes.size());
  for (const Mesh::Axis &axis : mesh.axes)
    sizes.push_back(fmt::format("{}:{}", axis.name, axis.size()));
  for (const std::string &dimension : allDimensions)
    if (auto split = named.meshAxes.find(dimension); split != named.meshAxes.end())
      splits.push_back(fmt::format("{}:{}", dimension, mesh.axes[split->second].name));
  problem.mesh.shape = fmt::to_string(fmt::join(sizes, ","));
  problem.mesh.layout = fmt::to_string(fmt::join(splits, ","));
  problem.mesh.dimensions = {{"field", fieldDimensions}, {"spectrum", spectrumDimensions}};
  if (named.meshAxes.contains("batch"))
    problem.leastBatch = mesh.axes[named.meshAxes["batch"]].size();
}

} // namespace ingot
