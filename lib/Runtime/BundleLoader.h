#pragma once

#include "Runtime/Artifact.h"

namespace ingot {

/// The manifest of the only shared bundle in `folder`, or else of the one called `name`.
std::string findManifest(const std::string &folder, const std::string &name);

/// "CPU", "CUDA" or "OpenCL".
std::string backendOfBundle(const std::string &manifestPath);

struct LoadedBundle {
  std::string backendName;
  std::shared_ptr<const Artifact> artifact;
};

/// Checks each file against the manifest, and keeps none of them open.
LoadedBundle loadBundle(const std::string &manifestPath);

} // namespace ingot
