// The stored form of an Artifact's structure, alone and in a bundle.
#pragma once

#include "Runtime/BundleFormat.h"
#include "Support/Fields.h"

namespace ingot {

// NOLINTBEGIN(readability-identifier-naming): the library looks them up.
void to_json(nlohmann::json &stored, ElemKind kind);
void from_json(const nlohmann::json &stored, ElemKind &kind);
void to_json(nlohmann::json &stored, const Type &type);
void from_json(const nlohmann::json &stored, Type &type);
// NOLINTEND(readability-identifier-naming)

namespace cpu {
INGOT_FIELDS_EXCEPT(Launch, routine, tasks, scratchBytes, possibleError, method)
} // namespace cpu

/// All of `artifact` but its kernels and the elements of its constants.
nlohmann::json manifestOf(const Artifact &artifact);

/// The artifact that a manifest describes, with no kernels yet and with constants of zeros.
Artifact artifactFrom(const nlohmann::json &manifest);

nlohmann::json manifestOf(const BundleManifest &bundle);
BundleManifest bundleFrom(const nlohmann::json &manifest);
nlohmann::json manifestOf(const GpuBundleManifest &bundle);
GpuBundleManifest gpuBundleFrom(const nlohmann::json &manifest);

/// Bytes that are not UTF-8 become U+FFFD.
std::string manifestText(const nlohmann::json &manifest);
BundleStamp stampOf(const nlohmann::json &manifest);

} // namespace ingot
