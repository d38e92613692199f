#include "Compiler/NamedLayouts.h"

#include "Support/Errors.h"

#include <fmt/format.h>
#include <strings.h>

#include <algorithm>
#include <charconv>
#include <regex>

namespace ingot {
namespace {

using enum ErrorCode;

constexpr int64_t mostDevices = 1 << 16;
/// A regular expression takes stack for each character.
constexpr size_t longestText = 4096;

std::vector<std::pair<std::string, std::string>> parsePairs(std::string_view text,
                                                            std::string_view form) {
  static const std::regex pair(R"([\s,;]*([^\s,;:=]+)\s*[:=]\s*([^\s,;:=]+)(?![^\s,;]))");
  if (text.size() > longestText)
    fail(InvalidArgument, "it has more than {} characters", longestText);
  std::vector<std::pair<std::string, std::string>> pairs;
  while (text.find_first_not_of(" \t\r\n,;") != std::string_view::npos) {
    std::cmatch match;
    if (!std::regex_search(text.begin(), text.end(), match, pair,
                           std::regex_constants::match_continuous))
      fail(InvalidArgument, "it must be a list of {}", form);
    pairs.emplace_back(match[1], match[2]);
    text.remove_prefix(match.length());
  }
  return pairs;
}

size_t findName(const std::string &name, const std::vector<std::string> &known,
                std::string_view what) {
  if (auto exact = std::ranges::find(known, name); exact != known.end())
    return exact - known.begin();
  auto resembles = [&](const std::string &other) {
    return strcasecmp(name.c_str(), other.c_str()) == 0;
  };
  if (std::ranges::count_if(known, resembles) != 1)
    fail(InvalidArgument, "there is no {} {}{}{}", what, quote(name),
         known.empty() ? "" : ", only ", fmt::join(known, ", "));
  return std::ranges::find_if(known, resembles) - known.begin();
}

} // namespace

Mesh parseMesh(std::string_view shape) {
  return withContext("the mesh " + quote(shape), [&] {
    Mesh mesh;
    for (const auto &[name, digits] : parsePairs(shape, "axis:size, such as b1:4,b2:2")) {
      int64_t size = 0;
      const char *end = digits.data() + digits.size();
      if (std::from_chars(digits.data(), end, size).ptr != end || size < 1)
        fail(InvalidArgument, "the size of {} must be a positive number, not {}", quote(name),
             quote(digits));
      if (size > mostDevices / mesh.devices())
        fail(InvalidArgument, "it has more than {} devices", mostDevices);
      if (std::ranges::count(mesh.axes, name, &Mesh::Axis::name) > 0)
        fail(InvalidArgument, "it has two axes {}", quote(name));
      mesh.axes.push_back({name, std::vector<int64_t>(size, 1)});
    }
    return mesh;
  });
}

NamedLayout::NamedLayout(std::string_view text, const Mesh &mesh, const DimensionNames &known) {
  std::vector<std::string> axes(mesh.axes.size());
  std::ranges::transform(mesh.axes, axes.begin(), &Mesh::Axis::name);
  withContext("the layout " + quote(text), [&] {
    for (const auto &[typed, axisName] : parsePairs(text, "dimension:axis, such as nx:b1,tny:b1")) {
      const std::string &dimension = known[findName(typed, known, "dimension")];
      size_t axis = findName(axisName, axes, "mesh axis");
      if (size_t earlier = meshAxes.emplace(dimension, axis).first->second; earlier != axis)
        fail(InvalidArgument, "it splits {} over both {} and {}", quote(dimension),
             quote(axes[earlier]), quote(axes[axis]));
    }
  });
}

MeshLayout NamedLayout::layoutOf(const std::string &tensor, const DimensionNames &dimensions,
                                 const Mesh &mesh) const {
  MeshLayout layout(mesh.axes.size());
  for (size_t axis = 0; axis < dimensions.size(); ++axis) {
    auto split = meshAxes.find(dimensions[axis]);
    if (split == meshAxes.end())
      continue;
    Spread &spread = layout[split->second];
    if (spread.kind == Spread::Kind::Split)
      fail(InvalidArgument, "the layout puts two dimensions of {}, {} and {}, on the mesh axis {}",
           quote(tensor), quote(dimensions[spread.axis]), quote(dimensions[axis]),
           quote(mesh.axes[split->second].name));
    spread = {Spread::Kind::Split, axis};
  }
  return layout;
}

} // namespace ingot
